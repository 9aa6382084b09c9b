"""Structured arrays of one record a point, which several formats store."""

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io.attributes import AXES, MARK, Columns


def axes_first(columns: Columns) -> Columns:
    """The columns with `x`, `y` and `z` first and in lower case."""
    names = {name: name.lower() for name in columns if name.lower() in AXES and name.lower() not in columns}
    columns = {names.get(name, name): values for name, values in columns.items()}
    for axis in AXES:
        if axis not in columns:
            raise FocuskitError(f"has no field {axis}, only {', '.join(list(columns)[:12])}")
    return {axis: columns[axis] for axis in AXES} | columns


def fields(records: np.ndarray) -> Columns:
    """The fields as they are stored."""
    return {name: records[name] for name in records.dtype.names or ()}


def flat(arrays: dict[str, np.ndarray], pattern: str = "{}_{}") -> Columns:
    """Arrays of shape `(N, ...)` as columns. `pattern` names a column by its array and its number."""
    columns = {}
    for name, values in arrays.items():
        table = values.reshape(len(values), np.prod(values.shape[1:], dtype=int))
        if table.shape[1] == 1:
            columns[name] = table[:, 0]
        else:
            columns |= {pattern.format(name, at): column for at, column in enumerate(table.T)}
    return columns


def join(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Arrays of shape `(N, ...)` as packed records."""
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in arrays.items()]
    records = np.empty(len(next(iter(arrays.values()))), dtype)
    for name, values in arrays.items():
        records[name] = values
    return records


def coordinates(columns: Columns) -> np.ndarray:
    """The points, `(N, 3)` float64."""
    return np.stack([columns[axis] for axis in AXES], axis=1, dtype=np.float64)


def marked(records: np.ndarray, marks: np.ndarray | None) -> np.ndarray:
    """The records with the marks, if there are any, as a field. Earlier marks are replaced."""
    if marks is None:
        return records
    columns = fields(records)
    return join(columns | {MARK: marks.astype(columns.get(MARK, marks).dtype)})
