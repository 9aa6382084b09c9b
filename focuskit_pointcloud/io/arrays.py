"""NPY, NPZ and HDF5: an array of points, and beside it any arrays with a row for each point."""

import io
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import array_references, records
from focuskit_pointcloud.io.array_references import Arrays
from focuskit_pointcloud.io.attributes import COLOURS, full_colour, numbers_the_points, unnamed
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Rewritten, Scan, check_complete, check_count, check_size

_POINT_NAMES = {"points", "xyz", "data", "pos", "positions", "coords", "coordinates", "pointcloud", "point_cloud", "pc"}
_POINT_NAMES |= {"vertices", "verts", "v"}
_OTHER_NAMES = {"normals", "normal", "colors", "colours", "color", "rgb", "pose", "transform", "intrinsics"}
_NOTE = "focuskit"
_TAKEN = ("points", "file", "allow_pickle", _NOTE)  # by the coordinates, and by the arguments of `np.savez`


class _Arrays(Scan):
    """Named arrays. The points are `(N, 3 or more)`, `(3, N)`, records, or three arrays `x`, `y` and `z`."""

    def _adopt(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.main = _find_points(arrays)
        self.frame = self.frame.or_noted(str(arrays.get(_NOTE, "")))
        shape = arrays[self.main].shape
        self.axis = int(len(shape) == 3 or (len(shape) == 2 and shape[0] == 3 and shape[1] > 16))
        if len(shape) == 3 and shape[0] != 1:  # a data set, which can be read but not rewritten
            check_count(shape[0] * shape[1])
            self.clouds, self.points = shape[0], arrays[self.main][..., :3].reshape(-1, 3).astype(np.float64)
            return
        self.count = shape[self.axis]
        check_count(self.count)
        self.points = records.coordinates(self.columns())

    def _axis_of(self, key: str) -> int | None:
        """The axis along which an array has an entry for each point."""
        if key != self.main and array_references.are_cells(key, self.arrays[key], self.count):
            return None
        return array_references.axis_of(self.arrays[key], self.count, self.axis)

    def parts(self) -> list[Scan]:
        if self.clouds == 1:
            return [self]
        parts: list[Scan] = [InMemory(cloud) for cloud in self.arrays[self.main]]
        for part, points in zip(parts, np.split(self.points, self.clouds), strict=True):
            part.points, part.frame = points, self.frame
        return parts

    def has_faces(self) -> bool:
        return any(array_references.are_cells(key, values, len(self.points)) for key, values in self.arrays.items())

    def columns(self) -> Columns:
        columns: Columns = {}
        for key in sorted(self.arrays, key=lambda key: key != self.main):
            axis = self._axis_of(key)
            if axis is None:
                continue
            values, name = np.moveaxis(self.arrays[key], axis, 0), key.rpartition("/")[2]
            if values.dtype.names:
                new = records.flat(records.fields(values))
            elif key == self.main and values.ndim > 1:
                new = _table_columns(values.reshape(self.count, math.prod(values.shape[1:])))
            else:
                new = records.flat({name: values})
            for name, column in new.items():
                columns[f"{key.replace('/', '_')}_{name}" if name in columns else name] = column
        return records.axes_first(columns)

    def extras(self) -> list[str]:
        return [f"the array {key}" for key in self.arrays if key != _NOTE and self._axis_of(key) is None]

    def _kept(self, keep: np.ndarray, marks: np.ndarray | None) -> Arrays:
        if marks is not None:
            return self.arrays | {MARK: marks}
        others = {key: values for key, values in self.arrays.items() if key != self.main}
        kept = array_references.without_rows(others, keep, self.axis)
        return self.arrays | kept | {self.main: self.arrays[self.main].compress(keep, self.axis)}


class InMemory(_Arrays):
    def __init__(self, array: np.ndarray) -> None:
        super().__init__(Path())
        self._adopt({"points": array})


class Npy(_Arrays):
    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        file = io.BytesIO(content)
        version = np.lib.format.read_magic(file)
        header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, _, dtype = header(file)
        if dtype.hasobject:
            raise FocuskitError("holds Python objects, whose loading could run code; save an array of numbers")
        check_complete(len(content) - file.tell(), math.prod(shape) * dtype.itemsize, "bytes")
        self._adopt({"points": np.load(io.BytesIO(content))})

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        values = self._kept(keep, None)["points"]
        if values.dtype.names:
            values = records.marked(values, marks)
        elif marks is not None:
            across = 2 if values.ndim == 3 else 1 - self.axis
            shape = [1 if axis == across else size for axis, size in enumerate(values.shape)]
            values = np.concatenate([values, marks.reshape(shape).astype(values.dtype)], across)
        return _npy(values), []

    @staticmethod
    def create(draft: Draft) -> bytes:
        draft.numeric()
        if draft.converted and draft.coloured:
            draft.colours_first()
            if full_colour([draft.columns[name] for name in COLOURS]) == 65535:
                draft.colours(8)
        table = np.stack(list(draft.columns.values()), axis=1)
        draft.no_names(unnamed(list(table.T[3:])) if len(table) else [])
        draft.no_note(Frame())
        return _npy(table)


class Npz(_Arrays):
    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            self.compressed = any(member.compress_type for member in archive.infolist())
        with np.load(io.BytesIO(content)) as stored:
            self._adopt({name: np.asarray(values) for name, values in stored.items()})

    def rewrites(self, suffix: str) -> bool:
        return suffix in (".npz", ".h5", ".hdf5")

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        arrays = self._kept(keep, marks)
        return _npz(arrays, self.compressed) if suffix == ".npz" else _hdf5(arrays), []

    @staticmethod
    def create(draft: Draft) -> bytes:
        return _npz(_named(draft))


class Hdf5(_Arrays):
    def __init__(self, path: Path, content: bytes) -> None:
        import h5py

        super().__init__(path)
        with h5py.File(io.BytesIO(content), "r") as file:
            names, every = ["/"], list[str]()
            file.visit(names.append)
            file.visit_links(every.append)
            sets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
            check_size(sum(math.prod(data.shape or ()) * data.dtype.itemsize for data in sets.values()))
            if any(data.external or data.is_virtual for data in sets.values()):
                raise FocuskitError("keeps its arrays in other files, which are not opened")
            self.attributes = {name: dict(file[name].attrs) for name in names}
            self.options = {name: _storage(data) for name, data in sets.items()}
            self.links = {name: file.get(name, getlink=True) for name in every if name not in names}
            for name, link in self.links.items():
                if isinstance(link, h5py.HardLink):  # a second name of one array
                    self.links[name] = h5py.SoftLink(f"/{next(first for first in names if file[first] == file[name])}")
            self._adopt({name: np.asarray(data[...]) for name, data in sets.items() if data.shape is not None})

    def extras(self) -> list[str]:
        return super().extras() + self._lost_attributes()

    def _lost_attributes(self) -> list[str]:
        return ["the HDF5 attributes"] if any(self.attributes.values()) else []

    def rewrites(self, suffix: str) -> bool:
        return suffix in (".npz", ".h5", ".hdf5")

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        import h5py

        arrays = self._kept(keep, marks)
        if suffix == ".npz":
            texts = {key: values.astype("S") for key, values in arrays.items() if h5py.check_string_dtype(values.dtype)}
            plain = {key: values for key, values in (arrays | texts).items() if not values.dtype.hasobject}
            return _npz(plain), [f"the array {key}" for key in arrays if key not in plain] + self._lost_attributes()
        buffer = io.BytesIO()
        with h5py.File(buffer, "w") as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=values, **self.options.get(name, {}))
            for name, attributes in self.attributes.items():
                node = file[name] if name in file else file.create_group(name)
                node.attrs.update(
                    {key: array_references.recounted(key, value, keep) for key, value in attributes.items()}
                )
            for name, link in self.links.items():
                file[name] = link
        return buffer.getvalue(), []

    @staticmethod
    def create(draft: Draft) -> bytes:
        return _hdf5(_named(draft))


def _storage(data: Any) -> dict[str, Any]:
    """How an HDF5 array is stored, as options of `create_dataset`."""
    return {name: getattr(data, name) for name in ("dtype", "compression", "compression_opts", "shuffle")}


def _table_columns(table: np.ndarray) -> Columns:
    """The columns of `(N, 3 or more)` values, whose first may number the points."""
    start = int(table.shape[1] > 3 and numbers_the_points(table[:: 1 + len(table) // 1000, :4]))
    columns = dict(zip(AXES, table.T[start:], strict=False))
    if start:
        columns["column_1"] = table[:, 0]
    return columns | unnamed(list(table.T[start + 3 :]), start + 4)


def _find_points(arrays: Arrays) -> str:
    names = {key: key.rpartition("/")[2].lower() for key in arrays}
    single = {name: key for key, name in names.items() if arrays[key].ndim == 1}
    if all(axis in single for axis in AXES):
        return single["x"]
    able = [key for key, values in arrays.items() if _could_be_points(values)]
    likely = [
        key for key in able if names[key] not in _OTHER_NAMES and not array_references.are_cells(key, arrays[key])
    ]
    named = [key for key in able if names[key] in _POINT_NAMES] or likely or able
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


def _named(draft: Draft) -> Arrays:
    arrays = {"points": np.stack([draft.columns[axis] for axis in AXES], axis=1)}
    for name, values in draft.columns.items():
        if name not in AXES:
            arrays[f"{name}_" if name in _TAKEN else name.replace("/", "_")] = values
    note = draft.note(Frame())
    return arrays | ({_NOTE: np.array(note)} if note else {})


def _npy(values: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def _npz(arrays: Any, compressed: bool = False) -> bytes:
    file = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(file, **arrays)
    return file.getvalue()


def _hdf5(arrays: Arrays) -> bytes:
    import h5py

    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, values in arrays.items():
            file[name] = np.char.encode(values, "utf-8", "surrogateescape") if values.dtype.kind == "U" else values
    return buffer.getvalue()
