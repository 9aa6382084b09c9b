"""Numbers that describe a point's surroundings and do not change under shifts, rotations or units."""

import numpy as np

from focuskit.kernels import kernel, over_rows
from focuskit_pointcloud.outliers.neighbours import Patch

NEIGHBOURS = 32
LINKS = 16
_RANKS = (1, 2, 3, 5, 8, 22, 31)
_SCALES = (6, 12, 32)
_SPANNING = 10  # planes through a point are spanned by pairs of its nearest neighbours
_SHARPNESS = (2.5e5, 2.5e3, 1e2)  # 1 / tolerance^2: 0.2%, 2% and 10% of the local spacing
_OWN = 30
FEATURES = _OWN + 17


def describe(points: np.ndarray, patch: Patch, spacings: np.ndarray, size: int) -> np.ndarray:
    """`(M, FEATURES)` for a patch of a cloud of `size` points, given a sample of their distances to the last link."""
    count = len(patch.rows)
    out, frames = np.zeros((count, FEATURES), np.float32), np.zeros((count, 4))
    over_rows(_own, count, points, patch.nearest, frames, out, grain=4096)
    over_rows(_against_neighbours, count, points[patch.rows], patch.links, frames, out, grain=4096)
    typical = np.median(spacings)
    relative = np.log(frames[:, 3] / typical)
    unevenness = np.log(np.mean((spacings / typical).clip(max=100) ** 2)) / 2
    out[:, -4], out[:, -3], out[:, -2] = relative.clip(-2, 3), (relative - unevenness).clip(-3, 2), unevenness
    out[:, -1] = np.clip(np.log(size / 2048), -3, 2)
    return out


@kernel
def _own(start: int, stop: int, points: np.ndarray, nearest: np.ndarray, frames: np.ndarray, out: np.ndarray) -> None:
    """Distances, shape and best planes of each neighbourhood. `frames` gets a normal and the local spacing."""
    offsets, lengths = np.empty((3, NEIGHBOURS), np.float32), np.empty(NEIGHBOURS)
    for i in range(start, stop):
        row, own = out[i], points[nearest[i, 0]]
        for j in range(NEIGHBOURS):
            other = points[nearest[i, j]]
            lengths[j] = np.sqrt((other[0] - own[0]) ** 2 + (other[1] - own[1]) ** 2 + (other[2] - own[2]) ** 2)
        unit = frames[i, 3] = max(lengths[LINKS - 1], 1e-150)
        for j in range(NEIGHBOURS):
            for axis in range(3):
                offsets[axis, j] = min(max((points[nearest[i, j], axis] - own[axis]) / unit, -1e3), 1e3)
        for at, rank in enumerate(_RANKS):
            row[at] = 2 * np.log(min(lengths[rank] / unit, 3.0) + 0.05) - np.log(rank / LINKS)
        for at, scale in enumerate(_SCALES):
            _shape(offsets, scale, row[7 + 6 * at :])
        _planes(offsets, frames[i], row[25:])


@kernel
def _shape(offsets: np.ndarray, count: int, out: np.ndarray) -> None:
    """The spread of the first `count` points along their principal axes, and how far off centre the point is."""
    x = y = z = a = b = c = d = e = f = 0.0
    for j in range(count):
        u, v, w = np.float64(offsets[0, j]), np.float64(offsets[1, j]), np.float64(offsets[2, j])
        x, y, z = x + u / count, y + v / count, z + w / count
        a, b, c, d, e, f = a + u * u, b + v * v, c + w * w, d + u * v, e + u * w, f + v * w
    a, b, c = a - count * x * x, b - count * y * y, c - count * z * z
    d, e, f = d - count * x * y, e - count * x * z, f - count * y * z
    trace = a + b + c + 1e-12
    a, b, c, d, e, f = a / trace, b / trace, c / trace, d / trace, e / trace, f / trace
    q = (a + b + c) / 3  # eigenvalues of a symmetric 3 x 3 matrix, by the trigonometric solution of the cubic
    p = np.sqrt(((a - q) ** 2 + (b - q) ** 2 + (c - q) ** 2 + 2 * (d * d + e * e + f * f)) / 6) + 1e-12
    determinant = (a - q) * ((b - q) * (c - q) - f * f) - d * (d * (c - q) - e * f) + e * (d * f - (b - q) * e)
    angle = np.arccos(min(max(determinant / (2 * p**3), -1.0), 1.0)) / 3
    most, least = q + 2 * p * np.cos(angle), max(q + 2 * p * np.cos(angle + 2 * np.pi / 3), 0.0)
    out[0], out[1] = 6 * np.sqrt(least) - 1, 0.4 * np.log(least + 1e-5) + 2
    out[2] = 6 * np.sqrt(max(3 * q - most - least, 0.0)) - 3
    out[3], out[4] = np.log(trace / count + 1e-3) + 1, 4 * min(np.sqrt(x * x + y * y + z * z), 1.5) - 1
    a, b, c = a + 1e-3, b + 1e-3, c + 1e-3  # the point's Mahalanobis distance from the centroid
    aa, bb, cc, dd, ee, ff = b * c - f * f, a * c - e * e, a * b - d * d, e * f - d * c, d * f - e * b, d * e - a * f
    form = aa * x * x + bb * y * y + cc * z * z + 2 * (dd * x * y + ee * x * z + ff * y * z)
    out[5] = np.log(max(form / (a * aa + d * dd + e * ee) * count / trace, 0.0) + 0.3)


@kernel
def _planes(offsets: np.ndarray, normal: np.ndarray, out: np.ndarray) -> None:
    """How many neighbours the best plane through the point holds, at each tolerance."""
    xs, ys, zs = offsets[0], offsets[1], offsets[2]
    one, best = np.float32(1), np.float32(0)
    fine, middle, coarse = np.float32(_SHARPNESS[0]), np.float32(_SHARPNESS[1]), np.float32(_SHARPNESS[2])
    for j in range(1, _SPANNING):
        for m in range(j + 1, _SPANNING + 1):
            x, y, z = ys[j] * zs[m] - zs[j] * ys[m], zs[j] * xs[m] - xs[j] * zs[m], xs[j] * ys[m] - ys[j] * xs[m]
            length = np.sqrt(x * x + y * y + z * z)
            if length < 1e-4:
                continue
            x, y, z = x / length, y / length, z / length
            on_fine = on_middle = on_coarse = near = np.float32(0)
            for n in range(NEIGHBOURS):
                height = x * xs[n] + y * ys[n] + z * zs[n]
                square = height * height
                share = one / (one + middle * square)
                on_fine += one / (one + fine * square)
                on_middle += share
                on_coarse += one / (one + coarse * square)
                near += share if n < LINKS else np.float32(0)
            out[0], out[1], out[2] = max(out[0], on_fine), max(out[1], on_middle), max(out[2], on_coarse)
            out[3] = max(out[3], near)
            if on_fine + on_middle + near > best:
                best, out[4] = on_fine + on_middle + near, on_coarse
                normal[0], normal[1], normal[2] = x, y, z
    for at in range(5):
        out[at] = 2 * np.log(max(out[at], 3.0) / 3) - 2


@kernel
def _against_neighbours(
    start: int, stop: int, points: np.ndarray, links: np.ndarray, frames: np.ndarray, out: np.ndarray
) -> None:
    """Whether each point lies on its neighbours' planes, and how its spacing compares with theirs."""
    for i in range(start, stop):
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
            ratio = min(max(np.log(own[3] / theirs[3]), -3.0), 3.0)
            row[6] += ratio / 4
            row[7] = max(row[7], ratio)
            row[8] += aligned / 6
            row[9] += aligned**16 / 6
            row[10] += min(height, 2.0) / 3
            row[11] += min(np.sqrt(x * x + y * y + z * z) / theirs[3], 3.0) / 5 - 0.15
            row[12] += min(height, 2.0) * (out[j, 26] + 2) / 8
