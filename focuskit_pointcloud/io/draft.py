"""Columns on their way into a new file, and what its format makes them lose."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from focuskit_pointcloud.io.attributes import AXES, COLOURS, Columns, full_colour, standard_names
from focuskit_pointcloud.io.frame import Frame


@dataclass
class Draft:
    """Each method fits the columns to one limit or custom of a format.

    Attributes:
        path: the name of the new file, without `.gz`.
        frame: what the coordinates mean, or None to leave that to the format.
        dropped: the attributes that the format has no room for.
        lost: all else that it cannot hold, in words.
    """

    path: Path
    columns: Columns
    frame: Frame | None = None
    dropped: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def points(self) -> np.ndarray:
        """The coordinates, `(N, 3)` float64."""
        return np.stack([self.columns[axis] for axis in AXES], axis=1, dtype=np.float64)

    @property
    def converted(self) -> bool:
        """Whether the columns come from a file. A caller's own stay as they are wherever the format allows."""
        return self.frame is not None

    @property
    def coloured(self) -> bool:
        return all(name in self.columns for name in COLOURS)

    def only(self, names: Collection[str]) -> None:
        """Keep the coordinates and these attributes, in this order."""
        kept = [name for name in (*AXES, *names) if name in self.columns]
        self.dropped += [name for name in self.columns if name not in kept]
        self.columns = {name: self.columns[name] for name in kept}

    def numeric(self, rename: bool = True) -> None:
        """Keep the columns that hold numbers, in the types and under the one-word names that binary formats share."""
        columns: Columns = {}
        for name, values in (standard_names(self.columns) if rename else self.columns).items():
            dtype = _shared_type(values)
            if dtype is None:
                self.dropped.append(name)
                continue
            word = "_".join(name.split()) or "column"
            while word in columns:
                word += "_"
            columns[word] = values.astype(dtype, copy=False)
        self.columns = columns

    def colours(self, bits: int) -> bool:
        """Bring colours to whole numbers of 8 or 16 bits. Returns whether there are any."""
        full = full_colour([self.columns[name] for name in COLOURS]) if self.coloured else None
        if full is None:
            return False
        scales: dict[str, int | None] = dict.fromkeys(COLOURS, full)
        if "alpha" in self.columns and bits == 8:
            scales["alpha"] = full_colour([self.columns["alpha"]])
        exact = True
        for name, scale in scales.items():
            if scale is not None:
                self.columns[name], same = _rescaled(self.columns[name], scale, bits)
                exact &= same
        if not exact:
            self.lost.append(f"the precision of colours beyond {bits} bits")
        return True

    def colours_first(self) -> None:
        """Put any colours right after z, where readers of columns without names expect them."""
        if self.coloured:
            self.only([*COLOURS, *(name for name in self.columns if name not in (*AXES, *COLOURS))])

    def note(self, implied: Frame) -> str:
        """The line that stores the frame, or nothing if the format implies that frame."""
        return "" if self.frame is None or self.frame == implied else self.frame.note()

    def no_note(self, implied: Frame) -> None:
        """List what a format that always means `implied` loses of the frame."""
        frame = self.frame or implied
        if frame.up != implied.up:
            known = f"the up axis ({frame.up})" if frame.up else "that the up axis is unknown"
            self.lost.append(f"{known}, as this file means {implied.up}" if implied.up else known)
        if frame.degrees != implied.degrees:
            self.lost.append("that x and y are degrees")
        if frame.z_scale != implied.z_scale:
            self.lost.append("the unit of z")

    def no_names(self, read_back: Collection[str]) -> None:
        """List the attributes that a reader of this file will not know by name."""
        names = [name for name in list(self.columns)[3:] if name not in read_back and not name.startswith("column_")]
        if names:
            self.lost.append(f"the column names {', '.join(names)}")


def _shared_type(values: np.ndarray) -> np.dtype | None:
    kind = values.dtype.kind
    if kind == "b":
        return np.dtype("u1")
    if kind == "f":
        return np.dtype("<f4" if values.itemsize <= 4 else "<f8")
    if kind not in "iu":
        return None
    if values.itemsize < 8:
        return values.dtype.newbyteorder("<")
    reach = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    if reach > 2**53:
        return None
    return np.dtype("<i4" if reach < 2**31 else "<f8")


def _rescaled(values: np.ndarray, full: int, bits: int) -> tuple[np.ndarray, bool]:
    """One channel in a type of so many bits, and whether that kept every value."""
    dtype, target = np.dtype(f"<u{bits // 8}"), 2**bits - 1
    if values.dtype.kind in "iu" and full <= target:
        return values.astype(dtype) * (target // full), True
    scaled = np.nan_to_num(values * (target / full)).clip(0, target)
    if full > target:  # some makers widen a byte by 256, and others by 257
        high = np.nan_to_num(values.astype(np.float64)) // 256
        return high.astype(dtype), bool((values == high * 256).all() or (values == high * 257).all())
    rounded = np.rint(scaled)
    return rounded.astype(dtype), bool(np.abs(scaled - rounded).max(initial=0) < 1e-5 * target)
