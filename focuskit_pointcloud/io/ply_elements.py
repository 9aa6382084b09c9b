"""The rows of PLY elements, from and to bytes and text."""

import struct
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.scan import check_complete


class Property(NamedTuple):
    """The type of a property's values and, for a list, of its length."""

    dtype: np.dtype
    length: np.dtype | None = None


@dataclass
class Element:
    """A table whose cells are numbers or lists of numbers.

    Attributes:
        values: for each property `(count,)`, or the entries of all its lists one after another.
        lengths: for each list property, the length of each row's list, `(count,)`.
        lines: the rows of a text file, for as long as they say what the values say.
    """

    name: str
    count: int
    properties: dict[str, Property] = field(default_factory=dict)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    lengths: dict[str, np.ndarray] = field(default_factory=dict)
    lines: list[str] | None = None

    def scalars(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in self.values.items() if name not in self.lengths}

    def rows_of(self, name: str) -> np.ndarray:
        """The row of each of a property's values."""
        return np.repeat(np.arange(self.count), self.lengths.get(name, 1))

    def subset(self, keep: np.ndarray) -> "Element":
        """The rows of a mask."""
        values = {
            name: values[np.repeat(keep, self.lengths[name]) if name in self.lengths else keep]
            for name, values in self.values.items()
        }
        lengths = {name: lengths[keep] for name, lengths in self.lengths.items()}
        lines = self.lines and [self.lines[at] for at in np.flatnonzero(keep).tolist()]
        return replace(self, count=int(keep.sum()), values=values, lengths=lengths, lines=lines)

    def with_values(self, name: str, values: np.ndarray, rows: np.ndarray) -> "Element":
        """The element with other values of one property, each in its row of `rows`."""
        lengths = self.lengths | ({name: np.bincount(rows, minlength=self.count)} if name in self.lengths else {})
        return replace(self, values=self.values | {name: values}, lengths=lengths, lines=None)

    def unpack(self, body: memoryview) -> int:
        """Take the values from the start of a binary body, and return the number of bytes that they fill."""
        first, _ = self._walk(body, min(self.count, 1))
        layout: list[tuple] = []
        for name, (dtype, length) in self.properties.items():
            if length is None:
                layout.append((name, dtype))
            else:
                layout += [(f"{name} length", length), (name, dtype, (int(first[name].sum()),))]
        dtype = np.dtype(layout)
        if not first:
            check_complete(len(body) // dtype.itemsize if layout else self.count, self.count, f"{self.name} rows")
        if layout and len(body) >= self.count * dtype.itemsize:
            rows = np.frombuffer(body, dtype, self.count)
            self.lengths = {name: rows[f"{name} length"].astype(np.int64) for name in first}
            if all((self.lengths[name] == first[name]).all() for name in first):
                self.values = {name: rows[name].reshape(-1) for name in self.properties}
                return rows.nbytes
        if not layout:
            return 0
        self.lengths, size = self._walk(body, self.count)
        for name, starts in self._starts()[0].items():
            self.values[name] = _at_every_byte(body, self.properties[name].dtype)[starts]
        return size

    def _walk(self, body: memoryview, count: int) -> tuple[dict[str, np.ndarray], int]:
        """The lengths of the lists in the first `count` rows, and the number of bytes in those rows."""
        steps, gap, found = [], 0, {}
        for name, (dtype, length) in self.properties.items():
            if length is None:
                gap += dtype.itemsize
                continue
            found[name] = list[int]()
            read = struct.Struct(length.str[0].replace("|", "<") + length.char).unpack_from
            steps.append((gap, read, length.itemsize, dtype.itemsize, found[name].append))
            gap = 0
        at = row = 0
        try:
            for row in range(count if steps else 0):  # noqa: B007
                for before, read, head, size, add in steps:
                    entries = int(read(body, at + before)[0])
                    if entries < 0:
                        raise FocuskitError(f"a {self.name} row has a list of {entries} entries")
                    add(entries)
                    at += before + head + entries * size
                at += gap
        except struct.error:
            at = len(body) + 1
        if at > len(body):
            check_complete(row, self.count, f"{self.name} rows")
        return {name: np.array(lengths, np.int64) for name, lengths in found.items()}, at

    def _starts(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], int]:
        """The byte at which each value starts, the byte at which each list's length starts, and the total size."""
        sizes = np.zeros((self.count, len(self.properties)), np.int64)
        for at, (name, (dtype, length)) in enumerate(self.properties.items()):
            sizes[:, at] = dtype.itemsize if length is None else length.itemsize + dtype.itemsize * self.lengths[name]
        cells = sizes.cumsum().reshape(sizes.shape) - sizes
        values, heads = {}, {}
        for starts, (name, (dtype, length)) in zip(cells.T, self.properties.items(), strict=True):
            values[name] = starts
            if length is not None:
                heads[name], lengths = starts, self.lengths[name]
                shifted = starts + length.itemsize - dtype.itemsize * (lengths.cumsum() - lengths)
                values[name] = np.repeat(shifted, lengths) + dtype.itemsize * np.arange(lengths.sum())
        return values, heads, int(sizes.sum())

    def pack(self) -> bytes:
        """The rows as a binary body."""
        if not self.count or not self.properties:
            return b""
        if not self.lengths:
            typed = {name: self.values[name].astype(kind.dtype, copy=False) for name, kind in self.properties.items()}
            return records.join(typed).tobytes()
        starts, heads, size = self._starts()
        body = bytearray(size)
        for name, (dtype, length) in self.properties.items():
            _at_every_byte(memoryview(body), dtype)[starts[name]] = self.values[name]
            if length is not None:
                if length.kind in "iu" and self.lengths[name].max() > np.iinfo(length).max:
                    raise FocuskitError(f"a list of {self.name} has grown too long for its type; write another format")
                _at_every_byte(memoryview(body), length)[heads[name]] = self.lengths[name]
        return bytes(body)

    def read_numbers(self, numbers: np.ndarray) -> int:
        """Take the values from the first numbers of a text body, and return how many they are.

        Floats keep every digit written, whatever size the header gives them.
        """
        double = np.dtype("<f8")
        doubles = {
            name: Property(double, None if kind.length is None else double) for name, kind in self.properties.items()
        }
        twin = Element(self.name, self.count, doubles)
        used = twin.unpack(numbers.astype(double, copy=False).data.cast("B")) // 8
        self.lengths = twin.lengths
        for name, values in twin.values.items():
            typed = values.astype(self.properties[name].dtype)
            self.values[name] = typed if typed.dtype.kind != "f" and (typed == values).all() else values
        return used

    def text(self, line_end: str) -> str:
        """The rows as a text body."""
        if self.lines is not None:
            return "".join(self.lines)
        cells = []
        for name in self.properties:
            words = list(map(str, self.values[name].tolist()))
            if name in self.lengths:
                spans = zip(self.lengths[name].tolist(), self.lengths[name].cumsum().tolist(), strict=True)
                words = [" ".join([str(length), *words[end - length : end]]) for length, end in spans]
            cells.append(words)
        return "".join(" ".join(row) + line_end for row in zip(*cells, strict=True))


def _at_every_byte(body: memoryview, dtype: np.dtype) -> np.ndarray:
    """A view whose entry `i` is the number that starts at byte `i`."""
    return np.ndarray((max(len(body) - dtype.itemsize + 1, 0),), dtype, body, strides=(1,))
