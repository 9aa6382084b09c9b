"""Numbers that describe a point of a sweep: what lies around it in space, and what the rays beside it met.

They are angles and ratios of lengths, so the unit and the sensor's attitude do not matter.
"""

import numpy as np

from focuskit_pointcloud.outliers.descriptors import LINKS, shapes
from focuskit_pointcloud.outliers.neighbours import Neighbours, Patch

FEATURES = 48
WHOLE = 3  # the last features are the same for the whole sweep
_BESIDE = 16  # rays
_TOLERANCES = (0.005, 0.02, 0.08)  # of the log range
_STEP = 0.005  # radians, about the angle between two rays


class Rays:
    """A cloud as seen from its sensor.

    Attributes:
        ranges: of each point, as a multiple of their median, `(M,)`.
        beside: what the rays nearest to each point's own met, `(M, 23)`.
        haze: the median log range of the points that hang alone before a background, the spread of those ranges,
            and the log of their share. In snow these are the flakes, and so they stand in for a unit of length.
    """

    def __init__(self, cloud: Neighbours, origin: np.ndarray) -> None:
        self.cloud = cloud
        offsets = cloud.points - origin
        lengths = np.sqrt(np.einsum("pc,pc->p", offsets, offsets))
        self.unit = np.median(lengths)
        self.ranges = (lengths / self.unit).clip(min=1e-6)
        self.logs = np.log(self.ranges).astype(np.float32)
        stretch = 1 + 1e-7 * self.logs.astype(float)  # keeps two returns of one ray apart
        directions = Neighbours(offsets * (stretch / (self.unit * self.ranges))[:, None], tile=cloud.tile)
        logs = np.empty(len(directions), np.float32)
        logs[directions.inverse] = self.logs
        self.beside = directions.by_tile(lambda rows: _beside(directions, logs, rows))[directions.inverse]
        alone = self.logs[(self.beside[:, -1] > 0.6) & (self.beside[:, -3] < 0.15)]
        low, middle, high = np.quantile(alone, [0.25, 0.5, 0.75]) if len(alone) else (-1, 0, 1)
        self.haze = float(middle), float(high - low), float(np.log(len(alone) / len(cloud) + 1e-3))

    def describe(self, patch: Patch) -> np.ndarray:
        """`(M, FEATURES)` for a patch with `LINKS` neighbours."""
        ranges, logs = self.ranges[patch.rows, None], self.logs[patch.rows]
        gaps = (patch.distances / (self.unit * ranges)).clip(1e-4, 10).astype(np.float32)
        along = ((self.logs[patch.nearest] - logs[:, None]) / gaps)[:, 1:].clip(-1, 1)
        middle, spread, share = self.haze
        out = np.empty((len(logs), FEATURES), np.float32)
        out[:, :23] = self.beside[patch.rows]
        out[:, 23:29] = np.log(gaps[:, [1, 2, 3, 5, 8, LINKS - 1]] / (3 * _STEP))
        out[:, 29:41] = shapes(self.cloud.points, patch.nearest, patch.distances[:, -1].clip(min=1e-150), (6, LINKS))
        out[:, 41], out[:, 42] = 3 * along.mean(axis=1), 4 * np.abs(along).mean(axis=1) - 2
        out[:, 43], out[:, 44] = logs.clip(-3, 3), 1.5 * (logs - middle).clip(-2.5, 2.5)
        out[:, -WHOLE:] = np.clip(middle, -2, 1), min(spread, 1.5), (share + 5) / 2
        return out


def _beside(directions: Neighbours, logs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The angles to the nearest rays, and how much farther they reach: in order, ranked, and as shares."""
    angles, nearest = directions.query(rows, _BESIDE + 1)
    farther = logs[nearest[:, 1:]] - logs[rows, None]
    ranked = np.sort(farther, axis=1)[:, [0, 2, 5, 8, 11, 15]]
    columns = [*np.log(angles[:, [1, 2, 4, 8, _BESIDE]].astype(np.float32).clip(3e-4, 0.2) / _STEP).T]
    columns += [*np.arcsinh(np.c_[farther[:, :4], ranked] / 0.02).T / 2.5]
    for near in farther[:, :4], farther:
        shares = [1 / (1 + (near / tolerance) ** 2) for tolerance in _TOLERANCES]
        columns += [np.einsum("pk->p", share) / near.shape[1] for share in (*shares, np.float32(near > 0.2))]
    return np.stack(columns, axis=1)
