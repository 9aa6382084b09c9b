"""NPY, NPZ and HDF5: an array of points, and beside it any arrays with a row for each point."""

import math
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.scan import AXES, MARK, MOST_BYTES, Columns, Scan, check_count

_POINT_NAMES = ("points", "xyz", "data", "pos", "positions", "coords", "coordinates", "vertices", "pointcloud", "pc")
_TAKEN = ("points", "file", "allow_pickle")  # by the coordinates, and by the arguments of `np.savez`


class _Arrays(Scan):
    """Named arrays. The points are `(N, 3 or more)`, `(3, N)`, records, or three arrays `x`, `y` and `z`."""

    def _adopt(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.main = _find_points(arrays)
        shape = arrays[self.main].shape
        self.axis = int(len(shape) == 3 or (len(shape) == 2 and shape[0] == 3 and shape[1] > 16))
        if len(shape) == 3 and shape[0] != 1:  # a data set, which can be read but not rewritten
            check_count(shape[0] * shape[1])
            self.clouds, self.points = shape[0], arrays[self.main][..., :3].reshape(-1, 3).astype(np.float64)
            return
        self.count = shape[self.axis]
        check_count(self.count)
        self.points = records.coordinates(self.columns())

    def _axis_of(self, values: np.ndarray) -> int | None:
        """The axis along which an array has an entry for each point."""
        axes = (self.axis, 0)
        return next((axis for axis in axes if values.ndim > axis and values.shape[axis] == self.count), None)

    def columns(self) -> Columns:
        columns: Columns = {}
        for key, values in self.arrays.items():
            if (axis := self._axis_of(values)) is None:
                continue
            table = np.moveaxis(values, axis, 0).reshape(self.count, values.size // max(self.count, 1))
            name = key.rpartition("/")[2]
            if key == self.main and values.dtype.names:
                columns |= records.split(values)
            elif key == self.main and values.ndim > 1:
                columns |= {AXES[i] if i < 3 else f"column_{i + 1}": column for i, column in enumerate(table.T)}
            elif table.shape[1] == 1:
                columns.setdefault(name.lower() if name.lower() in AXES else name, table[:, 0])
            else:
                columns |= {f"{name}_{i}": column for i, column in enumerate(table.T)}
        return {axis: columns[axis] for axis in AXES} | columns

    def extras(self) -> list[str]:
        return [f"the array {key}" for key, values in self.arrays.items() if self._axis_of(values) is None]

    def _kept(self, keep: np.ndarray, marks: np.ndarray | None) -> dict[str, np.ndarray]:
        arrays = self.arrays | ({} if marks is None else {MARK: marks})
        axes = {key: self._axis_of(values) for key, values in arrays.items()}
        return {key: arrays[key] if axis is None else arrays[key].compress(keep, axis) for key, axis in axes.items()}


class Npy(_Arrays):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._adopt({"points": np.lib.format.open_memmap(path, "r")})
        self.arrays["points"] = np.array(self.arrays["points"])  # the file may be overwritten

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        values = self._kept(keep, None)["points"]
        if values.dtype.names:
            values = records.marked(values, marks)
        elif marks is not None:
            across = 2 if values.ndim == 3 else 1 - self.axis
            shape = [1 if axis == across else size for axis, size in enumerate(values.shape)]
            values = np.concatenate([values, marks.reshape(shape).astype(values.dtype)], across)
        with path.open("wb") as file:
            np.save(file, values)

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        with path.open("wb") as file:
            np.save(file, np.stack(list(records.numeric(columns, ".npy").values()), axis=1))


class Npz(_Arrays):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with zipfile.ZipFile(path) as archive:
            _check_unpacked(sum(member.file_size for member in archive.infolist()))
            self.compressed = any(member.compress_type for member in archive.infolist())
        with np.load(path) as stored:
            self._adopt(dict(stored))

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        arrays: Any = self._kept(keep, marks)
        with path.open("wb") as file:
            (np.savez_compressed if self.compressed else np.savez)(file, **arrays)

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        arrays: Any = _named(columns)
        with path.open("wb") as file:
            np.savez(file, **arrays)


class Hdf5(_Arrays):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with h5py.File(path, "r") as file:
            names = ["/"]
            file.visit(names.append)
            sets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
            _check_unpacked(sum(math.prod(data.shape or ()) * data.dtype.itemsize for data in sets.values()))
            self.attributes = {name: dict(file[name].attrs) for name in names}
            self.options = {name: {"dtype": data.dtype, "compression": data.compression} for name, data in sets.items()}
            self._adopt({name: np.asarray(data[...]) for name, data in sets.items()})

    def rewrites(self, suffix: str) -> bool:
        return suffix in (".h5", ".hdf5")

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        with h5py.File(path, "w") as file:
            for name, values in self._kept(keep, marks).items():
                file.create_dataset(name, data=values, **self.options.get(name, {}))
            for name, attributes in self.attributes.items():
                (file[name] if name in file else file.create_group(name)).attrs.update(attributes)

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        with h5py.File(path, "w") as file:
            for name, values in _named(columns).items():
                file[name] = np.char.encode(values) if values.dtype.kind == "U" else values


def _find_points(arrays: dict[str, np.ndarray]) -> str:
    names = {key.rpartition("/")[2].lower(): key for key in arrays}
    if all(axis in names and arrays[names[axis]].ndim == 1 for axis in AXES):
        return names["x"]
    able = [key for key, values in arrays.items() if _could_be_points(values)]
    named = [key for key in able if key.rpartition("/")[2].lower() in _POINT_NAMES] or able
    if len(named) == 1:
        return named[0]
    if named:
        raise FocuskitError(f"any of {', '.join(named[:5])} could be the points; name one, and one only, 'points'")
    found = ", ".join(f"{values.dtype} {values.shape}" for values in list(arrays.values())[:5])
    raise FocuskitError(f"has no array of numbers with shape (N, 3 or more), found {found or 'none'}")


def _could_be_points(values: np.ndarray) -> bool:
    if values.dtype.names:
        return values.ndim == 1
    width = values.shape[-1] if values.ndim in (2, 3) else 0
    return values.dtype.kind in "iuf" and (3 <= width <= 64 or (values.ndim == 2 and len(values) == 3 < width))


def _named(columns: Columns) -> dict[str, np.ndarray]:
    rest = {name + "_" * (name in _TAKEN): values for name, values in columns.items() if name not in AXES}
    return {"points": np.stack([columns[axis] for axis in AXES], axis=1)} | rest


def _check_unpacked(size: int) -> None:
    if size > MOST_BYTES:
        raise FocuskitError(f"unpacks to {size / 2**30:.1f} GiB, over the limit of {MOST_BYTES // 2**30} GiB")
