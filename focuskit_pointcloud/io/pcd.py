"""The Point Cloud Library's PCD: ascii, binary and compressed, organised or not."""

import re
import struct
from pathlib import Path

import lzf
import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import lines, records
from focuskit_pointcloud.io.attributes import COLOURS, NORMALS
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Rewritten, Scan, check_complete, check_count, check_size

_MOST_VALUES = 2**16
_SHIFTS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}
_NO_VIEWPOINT = [0, 0, 0, 1, 0, 0, 0]


class Pcd(Scan):
    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self.text = lines.Lines(content) if content.startswith((b"\xff\xfe", b"\xfe\xff")) else None
        if self.text:
            content = self.text.text.encode()
        body = self._read_header(content)
        dtype, count = self._layout(), self._count()
        check_size(count * dtype.itemsize)
        if self.encoding == "ascii":
            self.records = self._read_text(bytes(body).decode("ascii", "replace"), dtype, count)
        elif self.encoding == "binary":
            check_complete(len(body) // dtype.itemsize, count)
            self.records = np.frombuffer(body, dtype, count)
        elif self.encoding == "binary_compressed":
            self.records = _decompress(body, dtype, count)
        else:
            raise FocuskitError(f"has DATA {self.encoding}, expected ascii, binary or binary_compressed")
        self.points = records.coordinates(records.axes_first(records.fields(self.records)))
        self.frame = self.frame.or_noted("".join(self.header))
        self.viewpoint = [float(word) for word in self.entries.get("VIEWPOINT", _NO_VIEWPOINT)]
        if any(self.viewpoint[:3]):  # zeros are what a writer puts when it does not know
            self.origin = np.array(self.viewpoint[:3])

    def _read_header(self, content: bytes) -> memoryview:
        start = content[: 2**20]
        line_end = rb"\r*\n" if b"\n" in start[: start.find(b"DATA ")] else rb"\r"
        end = re.search(rb"[\r\n][ \t]*DATA[ \t]+(\w+)[ \t]*" + line_end, start)
        if not end:
            raise FocuskitError("truncated or not a PCD file, since it has no header that ends in DATA")
        self.encoding = end[1].decode().lower()
        self.header = lines.split(content[: end.end()].decode("utf-8", "surrogateescape"))
        words = [line.lstrip("\ufeff").split() for line in self.header]
        self.entries = {line[0].replace("COLUMNS", "FIELDS"): line[1:] for line in words if line}
        return memoryview(content)[end.end() :]

    def _layout(self) -> np.dtype:
        """Versions before 0.7 may give no more than the names of the fields."""
        names = self.entries.get("FIELDS", [])
        defaults = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}
        kinds, sizes, counts = (self.entries.get(key, [word] * len(names)) for key, word in defaults.items())
        if not len(names) == len(kinds) == len(sizes) == len(counts):
            raise FocuskitError("its FIELDS, SIZE, TYPE and COUNT differ in length")
        if sum(map(int, counts)) > _MOST_VALUES:
            raise FocuskitError(f"has {sum(map(int, counts)):,} values a point, over the limit of {_MOST_VALUES:,}")
        fields = []
        for at, (name, kind, size, count) in enumerate(zip(names, kinds, sizes, counts, strict=True)):
            unique = f"{name} {at}" if name == "_" or name in names[:at] else name
            fields.append((unique, f"<{kind.lower()}{size}", () if count == "1" else (int(count),)))
        return np.dtype(fields)

    def _count(self) -> int:
        width, height = (int(self.entries.get(key, ["1"])[0]) for key in ("WIDTH", "HEIGHT"))
        count = int(self.entries.get("POINTS", [width * height])[0])
        check_count(count)
        self.organised = height > 1 and width > 1 and height * width == count
        return count

    def _read_text(self, body: str, dtype: np.dtype, count: int) -> np.ndarray:
        """Floats keep every digit written, whatever size the header gives them."""
        rows = [line for line in lines.split(body.rstrip("\0\x1a")) if not line.isspace()]
        check_complete(len(rows), count)
        self.rows, self.surplus = rows[:count], len(rows) > count
        if not count:
            return np.empty(0, dtype)
        table, words, at = lines.table(self.rows), self.rows[0].split(), 0
        widths = {name: int(np.prod(dtype[name].shape)) for name in dtype.names or ()}
        if table.shape[1] < sum(widths.values()):  # PCL prints no padding
            widths = {name: width for name, width in widths.items() if not name.startswith("_ ")}
        if table.shape[1] != sum(widths.values()):
            raise FocuskitError(f"its rows have {table.shape[1]} values, and its header {sum(widths.values())}")
        fields = {}
        for name, width in widths.items():
            values, kind = table[:, at : at + width].reshape(count, *dtype[name].shape), dtype[name].base
            if name in ("rgb", "rgba") and words[at].isdecimal() and (values == np.round(values)).all():
                kind = np.dtype("<u4")  # PCL prints a packed colour as a whole number, whatever its type
            if kind.kind != "f" and kind.itemsize == 8:
                values = np.array([row.split()[at : at + width] for row in self.rows], kind).reshape(values.shape)
            fields[name], at = values if kind.kind == "f" else values.astype(kind), at + width
        return records.join(fields)

    def columns(self) -> Columns:
        fields = {name: values for name, values in records.fields(self.records).items() if not name.startswith("_ ")}
        columns = records.axes_first(records.flat(fields, "{}__{:04d}"))
        for name, channels in (("rgb", COLOURS), ("rgba", tuple(_SHIFTS))):
            if name in columns:
                packed = columns.pop(name)
                packed = packed.astype("<f4" if packed.dtype.kind == "f" else "<u4").view("<u4")
                columns |= {channel: (packed >> _SHIFTS[channel]).astype(np.uint8) for channel in channels}
        return columns

    def extras(self) -> list[str]:
        extras = ["the grid of an organised cloud"] if self.organised else []
        if self.viewpoint != _NO_VIEWPOINT:
            extras.append("the viewpoint")
        return extras

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        """An organised cloud keeps its grid, with NaN where a point is removed, or 0 if its coordinates are whole."""
        changes = {}
        if not self.organised:
            changes = {"POINTS": [str(keep.sum())], "WIDTH": [str(keep.sum())], "HEIGHT": ["1"]}
        if marks is not None and MARK not in self.entries["FIELDS"]:
            added = {"FIELDS": MARK, "SIZE": "1", "TYPE": "U", "COUNT": "1"}
            changes |= {key: [*self.entries[key], word] for key, word in added.items() if key in self.entries}
        header = [_changed(line, changes) for line in self.header]
        if self.encoding == "ascii":
            text = header + self._rewrite_text(keep, marks)
            content = self.text.encode(text) if self.text else "".join(text).encode("utf-8", "surrogateescape")
            return content, []
        rows = records.marked(self.records, marks)
        if self.organised:
            rows = rows.copy()
            for values in list(records.axes_first(records.fields(rows)).values())[:3]:
                values[self.valid & ~keep] = np.nan if values.dtype.kind == "f" else 0
        else:
            rows = rows[keep]
        body = rows.tobytes() if self.encoding == "binary" else _compress(rows)
        return "".join(header).encode("utf-8", "surrogateescape") + body, []

    def _rewrite_text(self, keep: np.ndarray, marks: np.ndarray | None) -> list[str]:
        rows, names = list(self.rows), [name.lower() for name in records.flat(records.fields(self.records))]
        if marks is not None and MARK in names:
            return [_with_words(row, {names.index(MARK): str(mark)}) for row, mark in zip(rows, marks, strict=True)]
        if marks is not None:
            return [lines.with_cell(row, " ", mark) for row, mark in zip(rows, marks.tolist(), strict=True)]
        if not self.organised:
            return [rows[at] for at in np.flatnonzero(keep).tolist()]
        missing = "nan" if self.columns()["x"].dtype.kind == "f" else "0"
        for at in np.flatnonzero(self.valid & ~keep):
            rows[at] = _with_words(rows[at], {names.index(axis): missing for axis in AXES})
        return rows

    @staticmethod
    def create(draft: Draft) -> bytes:
        draft.numeric()
        if draft.colours(8):
            alpha = "alpha" in draft.columns and draft.columns["alpha"].dtype == np.uint8
            packed = np.zeros(len(draft.columns["x"]), "<u4")
            for name in _SHIFTS if alpha else COLOURS:
                packed |= draft.columns.pop(name).astype("<u4") << _SHIFTS[name]
            draft.columns |= {"rgba": packed} if alpha else {"rgb": packed.view("<f4")}
        names = dict(zip(NORMALS, ("normal_x", "normal_y", "normal_z"), strict=True))
        rows = records.join({names.get(name, name): values for name, values in _singles(draft.columns).items()})
        types = [values.dtype for values in records.fields(rows).values()]
        note = draft.note(Frame())
        header = [
            f"# {note or '.PCD v0.7'}",
            "VERSION 0.7",
            "FIELDS " + " ".join(rows.dtype.names or ()),
            "SIZE " + " ".join(str(dtype.itemsize) for dtype in types),
            "TYPE " + " ".join(dtype.kind.upper() for dtype in types),
            "COUNT" + " 1" * len(types),
            f"WIDTH {len(rows)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(rows)}\nDATA binary\n",
        ]
        return "\n".join(header).encode("utf-8", "surrogateescape") + rows.tobytes()


def _singles(columns: Columns) -> Columns:
    """PCL finds its own fields only as 32-bit floats, so they get that type where it changes no value."""
    columns = dict(columns)
    for group in (AXES, NORMALS, ("intensity",)):
        with np.errstate(over="ignore"):
            singles = {name: columns[name].astype("<f4") for name in group if name in columns}
        if all(np.array_equal(values, columns[name], equal_nan=True) for name, values in singles.items()):
            columns |= singles
    return columns


def _changed(line: str, changes: dict[str, list[str]]) -> str:
    key = next(iter(line.split()), "")
    return " ".join([key, *changes[key]]) + line[len(line.rstrip("\r\n")) :] if key in changes else line


def _with_words(line: str, words: dict[int, str]) -> str:
    return " ".join(words.get(at, word) for at, word in enumerate(line.split())) + line[len(line.rstrip("\r\n")) :]


def _decompress(body: memoryview, dtype: np.dtype, count: int) -> np.ndarray:
    """The block holds one whole field after another."""
    check_complete(len(body), 8, "compressed bytes")
    packed, unpacked = struct.unpack_from("<II", body)
    check_complete(len(body) - 8, packed, "compressed bytes")
    matches = unpacked == count * dtype.itemsize and unpacked <= 100 * packed  # LZF never gains more
    block = lzf.decompress(bytes(body[8 : 8 + packed]), unpacked) if matches and count else b""
    if block is None or len(block) != count * dtype.itemsize:
        raise FocuskitError("its compressed block does not match its header")
    rows, at = np.empty(count, dtype), 0
    for name in dtype.names or ():
        rows[name] = np.frombuffer(block, dtype[name], count, at)
        at += count * dtype[name].itemsize
    return rows


def _compress(rows: np.ndarray) -> bytes:
    block = b"".join(values.tobytes() for values in records.fields(rows).values())
    packed = lzf.compress(block, len(block) + len(block) // 16 + 64) if block else b""
    return struct.pack("<II", len(packed), len(block)) + packed
