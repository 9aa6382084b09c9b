"""Structured arrays of one record a point, which several formats store."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io.scan import AXES, MARK, Columns


def split(records: np.ndarray) -> Columns:
    """The fields as columns, with `x`, `y` and `z` first and in lower case."""
    columns = {name.lower() if name.lower() in AXES else name: records[name] for name in records.dtype.names or ()}
    if missing := [axis for axis in AXES if axis not in columns]:
        raise FocuskitError(f"has no field {missing[0]}, only {', '.join(columns)}")
    return {axis: columns[axis] for axis in AXES} | columns


def join(columns: Columns) -> np.ndarray:
    """The columns as packed records."""
    return np.rec.fromarrays(list(columns.values()), dtype=[(name, values.dtype) for name, values in columns.items()])


def coordinates(columns: Columns) -> np.ndarray:
    """`(N, 3)` float64."""
    return np.stack([columns[axis] for axis in AXES], axis=1, dtype=np.float64)


def marked(records: np.ndarray, marks: np.ndarray | None) -> np.ndarray:
    """The records with the marks, if there are any, as a field. Earlier marks are replaced."""
    if marks is None:
        return records
    columns = {name: records[name] for name in records.dtype.names or ()}
    return join(columns | {MARK: marks.astype(columns.get(MARK, marks).dtype)})


def numeric(columns: Columns, suffix: str) -> Columns:
    """The columns in the types and under the one-word names that binary formats share."""
    out = {}
    for name, values in columns.items():
        kind = values.dtype.kind
        if kind not in "biuf":
            raise FocuskitError(f"{suffix} cannot hold the text attribute {name}; write the input's format or .csv")
        wide = kind in "iu" and values.itemsize == 8
        dtype = "u1" if kind == "b" else "<f8" if wide else "<f4" if values.dtype == np.float16 else values.dtype
        if wide and (np.abs(values) > 2**53).any():
            raise FocuskitError(f"{suffix} cannot hold the 64-bit attribute {name}; write the input's format or .csv")
        out["_".join(name.split())] = values.astype(np.dtype(dtype).newbyteorder("<"), copy=False)
    return out


def parse(lines: Sequence[bytes], dtype: np.dtype) -> np.ndarray:
    """Lines of numbers as records. Floats keep every digit written, whatever size the header gives them."""
    fields = [(name, "f8" if dtype[name].kind == "f" else dtype[name]) for name in dtype.names or ()]
    return np.loadtxt(lines, fields, ndmin=1) if len(lines) else np.empty(0, fields)


def print_to(file: BinaryIO, records: np.ndarray) -> None:
    """Write records as lines of numbers that read back to the same values."""
    for at in range(0, len(records), 2**16):
        file.write("".join(" ".join(map(str, row)) + "\n" for row in records[at : at + 2**16].tolist()).encode())
