"""From faces to triangles, and from triangles to points."""

import numpy as np

from focuskit.support.errors import FocuskitError

SAMPLES = 16384


def check_corners(corners: np.ndarray, count: int) -> None:
    """Refuse vertex numbers outside a file's `count` vertices."""
    if corners.size and (corners.min() < 0 or corners.max() >= count):
        raise FocuskitError("a face names a vertex that the file does not have")


def triangulate(vertices: np.ndarray, sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Triangles `(T, 3)` that cover polygons, whose `sizes` are `(F,)` and whose `corners` follow one another."""
    check_corners(corners, len(vertices))
    starts, triangles = np.cumsum(sizes) - sizes, [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes > 2]):
        polygons = corners[starts[sizes == size, None] + np.arange(size)]
        if size == 3:
            triangles.append(polygons)
            continue
        # A fan covers a polygon unless one of its triangles faces backwards.
        spokes = vertices[polygons[:, 1:]] - vertices[polygons[:, :1]]
        turns = np.cross(spokes[:, :-1], spokes[:, 1:])
        normals = turns.sum(axis=1)
        concave = (np.einsum("fti,fi->ft", turns, normals) < 0).any(axis=1)
        triangles.append(fan(polygons[~concave]))
        for polygon, normal in zip(polygons[concave], normals[concave], strict=True):
            triangles.append(polygon[_clip_ears(vertices[polygon], normal)])
    return np.concatenate(triangles)


def fan(polygons: np.ndarray) -> np.ndarray:
    """Polygons `(F, corners)` as triangles around their first corner."""
    corners = np.arange(1, polygons.shape[1] - 1)
    return polygons[:, np.stack([0 * corners, corners, corners + 1], axis=1)].reshape(-1, 3)


def strip_triangles(strips: np.ndarray) -> np.ndarray:
    """The triangles `(T, 3)` of strips that follow one another with -1 between them."""
    triangles = np.stack([strips[:-2], strips[1:-1], strips[2:]], axis=1)
    return triangles[(triangles >= 0).all(axis=1)]


def _clip_ears(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The triangles of one concave polygon `(K, 3)`, as positions among its corners."""
    axis = np.abs(normal).argmax()
    flat = corners[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * corners[:, (axis + 2) % 3]
    ring, triangles, at, tried = list(range(len(flat))), [], 0, 0
    left = np.ones(len(flat), bool)
    while len(ring) > 3:
        ear = [ring[(at + step) % len(ring)] for step in (-1, 0, 1)]
        if tried > len(ring) or _is_ear(flat[ear], flat[left]):  # a polygon that crosses itself may have no ear
            triangles.append(ear)
            ring.remove(ear[1])
            left[ear[1]], tried = False, 0
        else:
            tried += 1
        at = (at + 1) % len(ring)
    return np.array([*triangles, ring])


def _is_ear(ear: np.ndarray, others: np.ndarray) -> bool:
    """Whether three complex points turn left, and their triangle holds none of the others."""
    sides = ear[[1, 2, 0]] - ear
    turn = (sides[0].conjugate() * sides[1]).imag
    if turn <= 0:
        return bool(turn == 0)
    towards = others[:, None] - ear
    inside = ((sides.conjugate() * towards).imag >= 0).all(axis=1)
    return not (inside & towards.all(axis=1)).any()


def surface_samples(
    vertices: np.ndarray, triangles: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points `(count, 3)` spread evenly by area, and the nearest corner of each one's triangle."""
    check_corners(triangles, len(vertices))
    first, second, third = (vertices[corner] for corner in triangles.T)
    areas = np.nan_to_num(np.linalg.norm(np.cross(second - first, third - first), axis=1), posinf=0)
    if not areas.any():
        raise FocuskitError("the mesh has no surface area")
    chosen = triangles[rng.choice(len(areas), count, p=areas / areas.sum())]
    corners, shares = vertices[chosen], rng.dirichlet(np.ones(3), count)
    points = corners[:, 0] + np.einsum("nc,nci->ni", shares, corners - corners[:, :1])
    nearest = np.linalg.norm(corners - points[:, None], axis=2).argmin(axis=1)
    return points, chosen[np.arange(count), nearest].astype(np.int64)
