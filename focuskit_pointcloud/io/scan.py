"""What every file format supplies."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io.attributes import AXES, MARK, Columns
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame, could_be_degrees, undeclared_degrees

__all__ = ["AXES", "MARK", "Columns", "Rewritten", "Scan", "check_complete", "check_count", "check_size"]

Rewritten = tuple[bytes, list[str]]
MOST_POINTS = 100_000_000
MOST_BYTES = 8 * 2**30


class Scan:
    """A file's points, with enough of the rest of it to write it again.

    Attributes:
        points: every row of the file in its order, in one unit of length on all axes, `(N, 3)` float64.
        frame: what the stored coordinates mean.
        origin: the position of the sensor in the frame of `points`, `(3,)`, if the file gives exactly one.
        usual_up: the axis that most files of this format have up, where nothing fixes it.
        clouds: how many clouds of equal size lie one after another in `points`.
        surplus: whether the file goes on after the rows that its header declares.
        sampled: whether the points are samples of a surface, not rows of the file.
    """

    points: np.ndarray
    frame = Frame()
    origin: np.ndarray | None = None
    usual_up: str | None = None
    clouds = 1
    surplus = False
    sampled = False
    writable = True
    _stored: np.ndarray | None = None

    def __init__(self, path: Path, content: bytes = b"") -> None:
        self.suffix = path.suffix.lower()

    @staticmethod
    def of(points: np.ndarray, up: str | None = None) -> "Scan":
        """A scan of `(N, 3)` points that are already in memory."""
        scan = Scan(Path())
        scan.points, scan.up = np.asarray(points, np.float64), up
        return scan

    @property
    def up(self) -> str | None:
        """The axis that points up, if the format or the file fixes it."""
        return self.frame.up

    @up.setter
    def up(self, axis: str | None) -> None:
        self.frame = replace(self.frame, up=axis)

    @cached_property
    def valid(self) -> np.ndarray:
        """Which rows hold a point, `(N,)`.

        Depth cameras and padded arrays store a missing point as 0 0 0. That place counts as missing
        when it is repeated over four times as often as the other points are.
        """
        x, y, z = self.points.T
        finite = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
        zero = (x == 0) & (y == 0) & (z == 0)
        if zero.sum() > 4 and not self.has_faces():
            others = np.flatnonzero(finite & ~zero)
            if len(others) and zero.sum() > 4 * len(others) / len(_distinct(self.points, others)):
                return finite & ~zero
        return finite

    def parts(self) -> list["Scan"]:
        """Each cloud of a file that holds several, or else this scan alone."""
        return [self]

    def has_faces(self) -> bool:
        """Whether the rows are the corners of faces."""
        return False

    def level(self) -> None:
        """Bring `points` from the file's units to one unit of length. `columns` keeps the file's own."""
        points = self.points if self.valid.all() else self.points[self.valid]
        if self.frame.degrees != "no" and not could_be_degrees(points, self.frame.degrees):
            self.frame = Frame(self.up)  # projected coordinates under a geographic label
        elif self.frame.degrees == "no" and self.clouds == 1 and not self.sampled:
            order = undeclared_degrees(points)
            if order != "no":
                self.frame = Frame("z", order)
        if self.frame != Frame(self.up):
            self._stored, self.origin = self.points, None
            self.points = self.frame.to_lengths(self.points, self.valid)

    def columns(self) -> Columns:
        """`x`, `y` and `z` in the file's own units, and then every attribute, each `(N,)`."""
        return dict(zip(AXES, (self.points if self._stored is None else self._stored).T, strict=True))

    def extras(self) -> list[str]:
        """What the file holds besides its columns."""
        return []

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """At most `count` different valid points, and the rows that they stand for.

        The draw goes by rank along an oblique direction, so neither the order of the rows nor copies of them matter.
        """
        rows = _distinct(self.points, np.flatnonzero(self.valid))
        if len(rows) > count:
            rows = rows[rng.choice(len(rows), count, replace=False)]
        rows = np.sort(rows)
        return self.points[rows], rows

    def notes(self, count: int) -> list[str]:
        """What to know about a `sample` of this size."""
        if self.sampled:
            return ["the elements are samples of the mesh's surface"]
        if self.frame.degrees != "no":
            return ["longitude and latitude were turned into metres"]
        if self.frame.z_scale != 1:
            return ["heights were turned into the unit of x and y"]
        return []

    def rewrites(self, suffix: str) -> bool:
        """Whether `rewrite` serves a file with this suffix."""
        return suffix == self.suffix

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        """The same file with the rows of the mask `keep` and `marks` as one more attribute, and what that lost."""
        raise NotImplementedError

    @staticmethod
    def create(draft: Draft) -> bytes:
        """A new file. The draft takes note of what the format cannot hold."""
        raise NotImplementedError


def _distinct(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The first of these rows for each different point, by rank along an oblique direction."""
    if not len(rows):
        return rows
    x, y, z = points.T
    with np.errstate(invalid="ignore"):
        ranks = (x * np.sqrt(2.0) + y * np.sqrt(3.0) + z * np.sqrt(5.0))[rows]
    order = ranks.argsort()
    rows, ranks = rows[order], ranks[order]
    first = np.r_[True, ranks[1:] != ranks[:-1]]
    tied = np.flatnonzero(~first)
    first[tied] = (points[rows[tied]] != points[rows[tied - 1]]).any(axis=1)
    return np.minimum.reduceat(rows, np.flatnonzero(first)) if len(tied) else rows


def check_count(count: int) -> None:
    """Refuse a number of points, before memory is spent on them."""
    if count < 0:
        raise FocuskitError(f"declares {count} points")
    if count > MOST_POINTS:
        raise FocuskitError(f"has {count:,} points, over the limit of {MOST_POINTS:,}")


def check_size(size: int) -> None:
    """Refuse a number of bytes, packed or unpacked, before memory is spent on them."""
    if size > MOST_BYTES:
        raise FocuskitError(f"holds {size / 2**30:.1f} GiB, over the limit of {MOST_BYTES // 2**30} GiB")


def check_complete(found: int, declared: int, what: str = "points") -> None:
    """Refuse a file that ends early."""
    if found < declared:
        raise FocuskitError(f"truncated, with {found:,} of its {declared:,} {what}")
