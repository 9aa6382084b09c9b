"""Headerless rows of floats that start with x, y and z, as KITTI, nuScenes and MMDetection3D store them."""

from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.attributes import are_normals, unnamed
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Rewritten, Scan, check_count

_WIDTHS = range(3, 17)
_BINS = 12


class Kitti(Scan):
    """Rows of four or five values are a lidar's sweep, with z up and the sensor at the origin."""

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self.table = _table(content, 5 if _has_rings(path) else 4)
        check_count(len(self.table))
        self.points = self.table[:, :3].astype(np.float64)
        self.rings = _has_rings(path)
        if self.table.shape[1] in (4, 5):
            self.up, self.origin = "z", np.zeros(3)

    def columns(self) -> Columns:
        columns, rest = dict(zip(AXES, self.table.T, strict=False)), list(self.table.T[3:])
        if len(rest) in (1, 2):
            return columns | dict(zip(["intensity", "ring" if self.rings else "column_5"], rest, strict=False))
        return columns | unnamed(rest)

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        if marks is not None:
            raise FocuskitError(f"a .bin file has no room for the attribute {MARK}; write .ply or .pcd")
        return self.table[keep].tobytes(), []

    @staticmethod
    def create(draft: Draft) -> bytes:
        draft.numeric()
        if list(draft.columns)[3:] == ["column_4"]:
            draft.columns["intensity"] = draft.columns.pop("column_4")
        names = ["intensity", "ring"] if _has_rings(draft.path) else ["intensity"]
        draft.only(names)
        draft.no_note(Frame("z"))
        zeros = np.zeros(len(draft.columns["x"]))
        rows = records.join({name: draft.columns.get(name, zeros).astype("<f4") for name in (*AXES, *names)})
        errors = np.abs(records.coordinates(records.fields(rows)) - draft.points)
        if np.nanmax(errors, initial=0) > (1e-4 if draft.frame is None or draft.frame.degrees == "no" else 1e-9):
            raise FocuskitError("a KITTI file would round these coordinates to 32 bits; write .ply or .laz")
        return rows.tobytes()


def _has_rings(path: Path) -> bool:
    return path.name.lower().endswith(".pcd.bin")


def _table(content: bytes, usual: int) -> np.ndarray:
    """The rows `(N, width)`, as float32 or else float64."""
    for dtype in ("<f4", "<f8"):
        values = np.frombuffer(content, dtype, len(content) // np.dtype(dtype).itemsize)
        period = _period(values)
        width = period or _likeliest(values, usual)
        table = values[: len(values) // width * width].reshape(-1, width)
        if not _are_coordinates(table[:, :3]):
            continue
        if table.nbytes != len(content):
            raise FocuskitError(f"truncated, within a row of {width} values")
        if not period and width > 3 and len(table) >= 64 and len(values) % 3 == 0:
            raise FocuskitError(f"its rows could have 3 or {width} values, as all are alike; save it as .npy")
        return table
    raise FocuskitError("damaged or not a KITTI file, since its values are no rows of floats that start with x, y, z")


def _are_coordinates(points: np.ndarray) -> bool:
    """Bytes of another kind, read as floats, have absurd sizes."""
    points = points[:: 1 + len(points) // 4096]
    sizes = np.abs(points[np.isfinite(points) & (points != 0)])
    if not len(sizes) or (points[:, ::2] == 0).all():
        return False
    return bool(((sizes < 1e-12) | (sizes > 1e9)).mean() < 0.05 or (np.median(sizes) > 1e-6 and sizes.max() < 1e6))


def _likeliest(values: np.ndarray, usual: int) -> int:
    """The width of a file whose columns cannot be told apart. An intensity is never negative."""
    if len(values) % 3 == 0 and (len(values) % usual or (values[3::usual] < 0).any()):
        return 6 if _has_normals(values) else 3
    return usual


def _has_normals(values: np.ndarray) -> bool:
    if len(values) % 6:
        return False
    rows = values[:6000].reshape(-1, 6).T
    return are_normals(rows[3:]) and not are_normals(rows[:3])


def _period(values: np.ndarray) -> int | None:
    """The number of values in a row, or None if no width sets the columns apart.

    At the right width, each column has a distribution of its own, and at any other the columns are mixed.
    The width is the one whose histograms explain the values best, by the Bayesian information criterion.
    """
    places = np.arange(len(values))
    if len(values) > 60_000:
        places = np.random.default_rng(0).integers(len(values), size=60_000)
    some = np.nan_to_num(values[places]).astype(np.float64).clip(-1e30, 1e30)
    if not len(some):
        return None
    edges = np.quantile(some, np.arange(1, _BINS) / _BINS)
    bins = np.searchsorted(np.unique([*edges, *np.nextafter(edges[np.diff(edges, prepend=np.nan) == 0], np.inf)]), some)
    shares, scores = {}, {}
    for width in (1, *_WIDTHS):
        counts = np.bincount(places % width * 2 * _BINS + bins, minlength=width * 2 * _BINS).reshape(width, -1)
        shares[width] = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        fit = (counts * np.log(shares[width].clip(min=1e-12))).sum()
        scores[width] = fit - width * (_BINS - 1) * np.log(len(some)) / 4
    best = max(scores, key=lambda width: scores[width])
    if best == 1:
        return None
    if best == 3:
        return 6 if _has_normals(values) else 3
    # Lasers that fire in turn make every second row differ in height, but hardly in x and y.
    for width in range(4, best):
        if best % width == 0 and np.abs(shares[best][:2] - shares[best][width : width + 2]).sum(axis=1).max() < 0.5:
            return width
    return best
