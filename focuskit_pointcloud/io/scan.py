"""What every file format supplies."""

from functools import cached_property
from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError

Columns = dict[str, np.ndarray]
AXES = ("x", "y", "z")
MARK = "outlier"
MOST_POINTS = 100_000_000
MOST_BYTES = 8 * 2**30


class Scan:
    """A file's points, with enough of the rest of it to write it again.

    Attributes:
        points: every row of the file in its order, NaN rows included, `(N, 3)` float64.
        up: the axis that points up by the format's custom, if it has one.
        clouds: how many clouds of equal size lie one after another in `points`.
    """

    points: np.ndarray
    up: str | None = None
    clouds = 1
    writable = True

    def __init__(self, path: Path) -> None:
        self.suffix = path.suffix.lower()

    @cached_property
    def valid(self) -> np.ndarray:
        """Which rows have finite coordinates."""
        return np.isfinite(self.points).all(axis=1)

    def part(self, number: int) -> "Scan":
        """The points of one of several clouds."""
        part, size = Scan(Path(f"part{self.suffix}")), len(self.points) // self.clouds
        part.points = self.points[number * size : (number + 1) * size]
        return part

    def columns(self) -> Columns:
        """`x`, `y`, `z` and then every attribute, each `(N,)`."""
        return dict(zip(AXES, self.points.T, strict=True))

    def extras(self) -> list[str]:
        """What the file holds besides its columns."""
        return []

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """At most `count` valid points, and the rows that they stand for.

        The draw goes by rank along an oblique direction, so the order of the rows does not matter.
        """
        rows = np.flatnonzero(self.valid)
        if len(rows) > count:
            order = (self.points @ np.sqrt([2.0, 3.0, 5.0]))[rows].argsort()
            rows = np.sort(rows[order[rng.choice(len(rows), count, replace=False)]])
        return self.points[rows], rows

    def notes(self, count: int) -> list[str]:
        """What to know about a `sample` of this size."""
        return []

    def rewrites(self, suffix: str) -> bool:
        """Whether `rewrite` serves a file with this suffix."""
        return suffix == self.suffix

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        """Write the same file with the rows of the mask `keep`, and `marks` as one more attribute."""
        raise NotImplementedError

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        """Write a new file from columns."""
        raise NotImplementedError


def check_count(count: int) -> None:
    """Refuse a number of points, before memory is spent on them."""
    if count < 0:
        raise FocuskitError(f"declares {count} points")
    if count > MOST_POINTS:
        raise FocuskitError(f"has {count:,} points, over the limit of {MOST_POINTS:,}")


def check_complete(found: int, declared: int, what: str = "points") -> None:
    """Refuse a file that ends early."""
    if found < declared:
        raise FocuskitError(f"truncated, with {found:,} of its {declared:,} {what}")
