"""Numbers that describe a point's surroundings and do not change under shifts, rotations or units."""

import numpy as np

from focuskit.support.compiling import kernel
from focuskit_pointcloud.outliers.lanes import LANES, load, repeated, store
from focuskit_pointcloud.outliers.neighbours import Patch
from focuskit_pointcloud.outliers.spread import spreads

NEIGHBOURS = 32
LINKS = 16
_RANKS = (1, 2, 3, 5, 8, 22, 31)
_SCALES = (6, 12, 32)
_SPANNING = 10  # planes through a point are spanned by pairs of its nearest neighbours
_PLANES = 3 * LANES  # room for those 45 pairs
_SHARPNESS = (2.5e5, 2.5e3, 1e2)  # 1 / tolerance^2: 0.2%, 2% and 10% of the local spacing
_OWN = 30
FEATURES = _OWN + 17
GLANCE_NEIGHBOURS = 12
GLANCE_LINKS = 8
GLANCE_FEATURES = 14


def describe(points: np.ndarray, patch: Patch, spacings: np.ndarray, size: int) -> np.ndarray:
    """`(M, FEATURES)` for a patch of a cloud of `size` points, given a sample of their distances to the last link."""
    count = len(patch.rows)
    out, frames = np.zeros((count, FEATURES), np.float32), np.zeros((count, 4))
    frames[:, 3] = patch.distances[:, LINKS - 1].clip(min=1e-150)
    out[:, :7] = _gaps(patch, frames[:, 3], _RANKS)
    out[:, 7:25] = shapes(points, patch.nearest, frames[:, 3], _SCALES)
    _planes(points, patch.nearest, frames, out)
    out[:, 25:30] = 2 * np.log(out[:, 25:30].clip(min=3) / 3) - 2
    _against_neighbours(points[patch.rows], patch.links, frames, np.log(frames[:, 3]), out)
    out[:, -4:] = _against_cloud(frames[:, 3], spacings, size)
    return out


def glance(points: np.ndarray, patch: Patch, spacings: np.ndarray, size: int) -> np.ndarray:
    """The few features `(M, GLANCE_FEATURES)` that cost little, for a patch with `GLANCE_NEIGHBOURS` neighbours."""
    units = patch.distances[:, -1].clip(min=1e-150)
    out = np.empty((len(units), GLANCE_FEATURES), np.float32)
    out[:, :4] = _gaps(patch, units, _RANKS[:4])
    out[:, 4:10] = shapes(points, patch.nearest, units, (GLANCE_NEIGHBOURS,))
    out[:, 10:] = _against_cloud(units, spacings, size)
    return out


def _gaps(patch: Patch, units: np.ndarray, ranks: tuple[int, ...]) -> np.ndarray:
    """The distances to the neighbours of these ranks, against those on an evenly sampled surface."""
    shares = np.stack([patch.distances[:, rank] / units for rank in ranks]).clip(max=3).astype(np.float32)
    return 2 * np.log(shares.T + 0.05) - np.log(np.array(ranks, np.float32) / LINKS)


def _against_cloud(own: np.ndarray, spacings: np.ndarray, size: int) -> np.ndarray:
    """Each point's spacing against the cloud's in two ways, how uneven the cloud is, and how large, `(M, 4)`."""
    typical = np.median(spacings)
    relative = np.log(own / typical)
    unevenness = np.log(np.mean((spacings / typical).clip(max=100) ** 2)) / 2
    columns = relative.clip(-2, 3), (relative - unevenness).clip(-3, 2), unevenness, np.log(size / 2048).clip(-3, 2)
    return np.stack(np.broadcast_arrays(*columns), dtype=np.float32).T


def shapes(points: np.ndarray, nearest: np.ndarray, units: np.ndarray, scales: tuple[int, ...]) -> np.ndarray:
    """Six numbers for each of the ascending `scales`, about the first that many of `nearest`, `(M, 6 * scales)`."""
    columns = []
    for spread in spreads(points, nearest, units, scales):
        columns += [6 * np.sqrt(spread.least) - 1, 0.4 * np.log(spread.least + 1e-5) + 2]
        columns += [6 * np.sqrt(spread.middle) - 3, np.log(spread.variance + 1e-3) + 1]
        columns += [4 * spread.offset.clip(max=1.5) - 1, np.log(spread.mahalanobis + 0.3)]
    return np.stack(columns).T


@kernel
def _planes(points: np.ndarray, nearest: np.ndarray, frames: np.ndarray, out: np.ndarray) -> None:
    """How many neighbours the best plane through each point holds, at each tolerance. `frames` gets its normal."""
    offsets, normals = np.empty((3, NEIGHBOURS), np.float32), np.zeros((3, _PLANES), np.float32)
    held, spanned = np.empty((4, _PLANES), np.float32), np.zeros(_PLANES, np.bool_)
    xs, ys, zs = offsets[0], offsets[1], offsets[2]
    for i in range(len(nearest)):
        for j in range(NEIGHBOURS):
            for axis in range(3):
                offset = points[nearest[i, j], axis] - points[nearest[i, 0], axis]
                offsets[axis, j] = min(max(offset * (1 / frames[i, 3]), -1e3), 1e3)
        plane = 0
        for j in range(1, _SPANNING):
            for m in range(j + 1, _SPANNING + 1):
                normals[0, plane] = ys[j] * zs[m] - zs[j] * ys[m]
                normals[1, plane] = zs[j] * xs[m] - xs[j] * zs[m]
                normals[2, plane] = xs[j] * ys[m] - ys[j] * xs[m]
                plane += 1
        for at in range(plane):
            length = np.sqrt(normals[0, at] ** 2 + normals[1, at] ** 2 + normals[2, at] ** 2)
            spanned[at], scale = length >= 1e-4, np.float32(1) / max(length, np.float32(1e-4))
            for axis in range(3):
                normals[axis, at] *= scale
        _count_held(offsets, normals, held)
        best = fine = middle = coarse = near = np.float32(0)
        for at in range(plane):
            if spanned[at]:
                fine, middle = max(fine, held[0, at]), max(middle, held[1, at])
                coarse, near = max(coarse, held[2, at]), max(near, held[3, at])
                if held[0, at] + held[1, at] + held[3, at] > best:
                    best, out[i, 29] = held[0, at] + held[1, at] + held[3, at], held[2, at]
                    frames[i, 0], frames[i, 1], frames[i, 2] = normals[0, at], normals[1, at], normals[2, at]
        out[i, 25], out[i, 26], out[i, 27], out[i, 28] = fine, middle, coarse, near


@kernel
def _count_held(offsets: np.ndarray, normals: np.ndarray, held: np.ndarray) -> None:
    """For each plane, a soft count of the neighbours on it at each tolerance, and of the linked ones at the middle."""
    one = repeated(np.float32(1))
    for at in range(0, _PLANES, LANES):
        x, y, z = load(normals, at), load(normals, _PLANES + at), load(normals, 2 * _PLANES + at)
        fine = middle = coarse = repeated(np.float32(0))
        for n in range(NEIGHBOURS):
            height = x * repeated(offsets[0, n]) + y * repeated(offsets[1, n]) + z * repeated(offsets[2, n])
            square = height * height
            a = one + repeated(np.float32(_SHARPNESS[0])) * square
            b = one + repeated(np.float32(_SHARPNESS[1])) * square
            c = one + repeated(np.float32(_SHARPNESS[2])) * square
            share = one / (a * b * c)  # one division serves all three
            fine, middle, coarse = fine + share * b * c, middle + share * a * c, coarse + share * a * b
            if n == LINKS - 1:
                store(held, 3 * _PLANES + at, middle)
        store(held, at, fine)
        store(held, _PLANES + at, middle)
        store(held, 2 * _PLANES + at, coarse)


@kernel
def _against_neighbours(
    points: np.ndarray, links: np.ndarray, frames: np.ndarray, log_spacings: np.ndarray, out: np.ndarray
) -> None:
    """Whether each point lies on its neighbours' planes, and how its spacing compares with theirs."""
    for i in range(len(links)):
        row, own = out[i, _OWN:], frames[i]
        for slot in range(1, LINKS):
            j = links[i, slot]
            theirs = frames[j]
            x, y, z = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1], points[i, 2] - points[j, 2]
            height = abs(x * theirs[0] + y * theirs[1] + z * theirs[2]) / theirs[3]
            aligned = (own[0] * theirs[0] + own[1] * theirs[1] + own[2] * theirs[2]) ** 2
            for at, sharpness in enumerate(_SHARPNESS):
                support = (out[j, 25 + at] + 2) / (1 + sharpness * height * height)
                row[at] += support / 8
                row[3 + at] = max(row[3 + at], support / 2)
            ratio = min(max(log_spacings[i] - log_spacings[j], -3.0), 3.0)
            row[6] += ratio / 4
            row[7] = max(row[7], ratio)
            row[8] += aligned / 6
            row[9] += aligned**16 / 6
            row[10] += min(height, 2.0) / 3
            row[11] += min(np.sqrt(x * x + y * y + z * z) / theirs[3], 3.0) / 5 - 0.15
            row[12] += min(height, 2.0) * (out[j, 26] + 2) / 8
