"""OFF, OBJ and STL meshes, read as samples of their surface."""

import io
import re
from pathlib import Path

import numpy as np
import trimesh

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io.scan import Scan, check_complete, check_count

SAMPLES = 16384


class Mesh(Scan):
    """`points` are `SAMPLES` points, the same on every read, or the vertices of a file without faces."""

    writable = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        vertices, faces = _read_off(path) if self.suffix == ".off" else _read_with_trimesh(path)
        self.has_faces, self.up = bool(len(faces)), None if self.suffix == ".obj" else "z"
        self.points = surface_samples(vertices, faces, SAMPLES, np.random.default_rng(0))[0] if len(faces) else vertices

    def notes(self, count: int) -> list[str]:
        return ["the elements are samples of the mesh's surface"] * self.has_faces

    def extras(self) -> list[str]:
        return ["the mesh itself"] * self.has_faces


def fan(polygons: np.ndarray) -> np.ndarray:
    """Polygons `(F, corners)` as triangles around their first corner."""
    corners = np.arange(1, polygons.shape[1] - 1)
    return polygons[:, np.stack([0 * corners, corners, corners + 1], axis=1)].reshape(-1, 3)


def surface_samples(
    vertices: np.ndarray, faces: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points spread evenly by area, and the nearest corner of each one's triangle."""
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise FocuskitError("a face names a vertex that the file does not have")
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    areas = np.nan_to_num(mesh.area_faces, posinf=0)
    if not areas.any():
        raise FocuskitError("the mesh has no surface area")
    points, chosen = trimesh.sample.sample_surface(mesh, count, areas, seed=int(rng.integers(2**31)))[:2]
    nearest = np.linalg.norm(vertices[faces[chosen]] - points[:, None], axis=2).argmin(axis=1)
    return points, faces[chosen, nearest].astype(np.int64)


def _read_off(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """trimesh takes a truncated OFF file for a smaller mesh, so the rows are counted here."""
    text = re.sub("#.*", "", path.read_text("utf-8-sig", "replace"))
    keyword = re.match(r"\s*(ST)?C?N?OFF", text)  # ModelNet glues the counts to it
    if not keyword:
        raise FocuskitError("not an OFF file, since it does not start with 'OFF'")
    counts, *lines = (line for line in text[keyword.end() :].splitlines() if line.strip())
    vertices, faces = map(int, counts.split()[:2])
    check_count(vertices)
    check_complete(len(lines), vertices + faces, "rows")
    by_size: dict[int, list[str]] = {}
    for line in lines[vertices : vertices + faces]:
        by_size.setdefault(int(line.split(maxsplit=1)[0]), []).append(line)
    polygons = [np.loadtxt(rows, int, usecols=range(1, size + 1), ndmin=2) for size, rows in by_size.items()]
    points = np.loadtxt(lines[:vertices], usecols=range(3), ndmin=2) if vertices else np.empty((0, 3))
    return points, np.concatenate([np.empty((0, 3), int), *map(fan, polygons)])


def _read_with_trimesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    data, kind = path.read_bytes(), path.suffix.lower()[1:]
    if kind == "obj":  # geometry alone, so that no other file is opened
        lines = re.findall(r"^[ \t]*([vf])[ \t]+([^#\n]*)", path.read_text("utf-8-sig", "replace"), re.MULTILINE)
        if any(len(rest.split()) < 3 for _, rest in lines):
            raise FocuskitError("truncated, with a vertex or face of fewer than three numbers")
        data = re.sub(r"/\S*", "", "\n".join(" ".join([key, *rest.split()]) for key, rest in lines)).encode()
    elif b"endsolid" not in data[-1024:].lower():
        declared = int.from_bytes(data[80:84], "little")
        if len(data) < 84 + 50 * declared:
            raise FocuskitError("truncated or not an STL file, since it is shorter than its header says")
        data = data[: 84 + 50 * declared]
    parts = trimesh.load_scene(io.BytesIO(data), kind, process=False).geometry.values() if data else []
    if meshes := [part for part in parts if isinstance(part, trimesh.Trimesh)]:
        return trimesh.util.append_faces([mesh.vertices for mesh in meshes], [mesh.faces for mesh in meshes])
    return np.concatenate([np.empty((0, 3)), *(part.vertices for part in parts)]), np.empty((0, 3), int)
