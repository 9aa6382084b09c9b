"""How the points of each neighbourhood spread: along a line, over a plane or through a volume."""

from dataclasses import dataclass

import numpy as np

from focuskit.support.compiling import kernel


@dataclass(frozen=True)
class Spread:
    """The covariance of each of `M` neighbourhoods, as arrays `(M,)` of float32.

    Attributes:
        least: the smallest eigenvalue's share of the three, and likewise `middle`.
        variance: their sum.
        offset: how far the point is from the centroid.
        mahalanobis: that distance squared under the covariance, which is widened by a thousandth of `variance`.
    """

    least: np.ndarray
    middle: np.ndarray
    variance: np.ndarray
    offset: np.ndarray
    mahalanobis: np.ndarray


def spreads(points: np.ndarray, nearest: np.ndarray, units: np.ndarray, scales: tuple[int, ...]) -> list[Spread]:
    """The spread of the first points of `nearest` `(M, k)` for each of the ascending `scales`, in `units` `(M,)`."""
    out = np.empty((len(scales), 5, len(nearest)))
    _moments(points, nearest, np.ascontiguousarray(units), np.array(scales), out)
    found = []
    for radius, cosine, *rest in out:  # the eigenvalues, by the trigonometric solution of the cubic
        angle = np.arccos(cosine.clip(-1, 1)).astype(np.float32) / 3
        least = (1 / 3 + radius * np.cos(angle + 2 * np.pi / 3)).clip(min=0)
        middle = (1 / 3 + radius * np.cos(angle - 2 * np.pi / 3)).clip(min=0)
        found.append(Spread(*(values.astype(np.float32) for values in (least, middle, *rest))))
    return found


@kernel
def _moments(points: np.ndarray, nearest: np.ndarray, units: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(nearest)):
        own, scale, done = np.uint32(nearest[i, 0]), 1 / units[i], 0
        x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        for at in range(len(scales)):
            for j in range(done, scales[at]):
                other = np.uint32(nearest[i, np.uint64(j)])
                u = min(max((points[other, 0] - points[own, 0]) * scale, -1e3), 1e3)
                v = min(max((points[other, 1] - points[own, 1]) * scale, -1e3), 1e3)
                w = min(max((points[other, 2] - points[own, 2]) * scale, -1e3), 1e3)
                x, y, z = x + u, y + v, z + w
                xx, yy, zz, xy, xz, yz = xx + u * u, yy + v * v, zz + w * w, xy + u * v, xz + u * w, yz + v * w
            done = scales[at]
            u, v, w = x / done, y / done, z / done
            trace = xx + yy + zz - x * u - y * v - z * w + 1e-12
            share = 1 / trace
            a, b, c = (xx - x * u) * share - 1 / 3, (yy - y * v) * share - 1 / 3, (zz - z * w) * share - 1 / 3
            d, e, f = (xy - x * v) * share, (xz - x * w) * share, (yz - y * w) * share
            p = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6) + 1e-12
            determinant = a * (b * c - f * f) - d * (d * c - e * f) + e * (d * f - b * e)
            out[at, 0, i], out[at, 1, i] = 2 * p, determinant / (2 * p**3)
            out[at, 2, i], out[at, 3, i] = trace / done, np.sqrt(u * u + v * v + w * w)
            a, b, c = a + 1 / 3 + 1e-3, b + 1 / 3 + 1e-3, c + 1 / 3 + 1e-3
            aa, bb, cc = b * c - f * f, a * c - e * e, a * b - d * d
            dd, ee, ff = e * f - d * c, d * f - e * b, d * e - a * f
            form = aa * u * u + bb * v * v + cc * w * w + 2 * (dd * u * v + ee * u * w + ff * v * w)
            out[at, 4, i] = max(form / (a * aa + d * dd + e * ee) * done * share, 0.0)
