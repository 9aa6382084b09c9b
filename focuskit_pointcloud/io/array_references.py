"""Keeping named arrays right when rows of the points are removed."""

import re

import numpy as np

from focuskit.support.errors import FocuskitError

Arrays = dict[str, np.ndarray]

_CORNERS = {"face": 3, "tri": 3, "triangle": 3, "f": 3, "quad": 4, "tet": 4, "tetra": 4, "edge": 2, "line": 2}
_CELLS = {*_CORNERS, "cell", "poly", "polygon", "simplice", "element", "connectivity", "pair", "segment"}
_NEIGHBOURS = {"neighbor", "neighbour", "knn", "nn", "nbr", "parent"}
_ROWS = {"index", "indice", "indexe", "idx", "ind", "row", "keypoint", "landmark", "selected", "selection", "inlier"}
_OFFSETS = {"offset", "ptr", "split", "start"}
_LENGTHS = {"length", "count", "size", "num", "n", "npoint"}
_VALUES = {"label", "class", "classe", "color", "colour", "rgb", "id", "image", "depth", "shape", "material", "mask"}
_VALUES |= {"frame", "scan", "camera", "view", "batch", "time", "pixel", "voxel", "instance", "object", "sample"}


def axis_of(values: np.ndarray, count: int, usual: int) -> int | None:
    """The axis along which an array has `count` entries, with the points' own axis tried first."""
    axes = (usual, 0, values.ndim - 1)
    return next((axis for axis in axes if 0 <= axis < values.ndim and values.shape[axis] == count), None)


def are_cells(key: str, values: np.ndarray, count: int | None = None) -> bool:
    """Whether an array holds faces, edges or the like, by its name and type. `count` is the number of points."""
    words = _words(key)
    if values.dtype.kind not in "iu" or not words & _CELLS or words & (_VALUES - {"id"}):
        return False
    if values.ndim == 2 and values.shape[1] > 1:
        return True
    # A `segment` or a `line` with an entry for each point is a label.
    is_label = values.size == count and not words & {"face", "triangle"}
    return values.ndim == 1 and words <= _CELLS and not is_label


def without_rows(arrays: Arrays, keep: np.ndarray, usual: int) -> Arrays:
    """The arrays without the points that the mask `keep` leaves out. `usual` is the axis of the points' own rows.

    A face or an edge goes with any of its corners, and so does its row in arrays such as `face_normals`.
    A list of rows loses the removed ones. A grid or a table of neighbours gets -1 for them.
    """
    if keep.all():
        return dict(arrays)
    numbers = np.append(np.where(keep, keep.cumsum() - 1, -1), -1)
    out, cell_masks = {}, []
    for key, values in arrays.items():
        if are_cells(key, values, len(keep)):
            out[key], whole = _cells(key, values, numbers)
            cell_masks.append((_words(key) & _CELLS, whole))
    for key, values in arrays.items():
        if key in out:
            continue
        axis = axis_of(values, len(keep), usual)
        masks = [
            whole
            for words, whole in cell_masks
            if values.shape[:1] == whole.shape and (words & _words(key) or (axis is None and len(whole) > 4))
        ]
        if masks:
            out[key] = values[masks[0]]
        elif axis is None:
            out[key] = _apart(key, values, keep, numbers)
        else:
            values = values.compress(keep, axis)
            if values.ndim == 2 and values.shape[1 - axis] == len(keep) > 16:  # a value for each pair of points
                values = values.compress(keep, 1 - axis)
            elif _are_neighbours(key, values) and _could_name_rows(values, len(keep)):
                values = _renumbered(values, numbers)
            out[key] = values
    return out


def recounted(key: str, value: object, keep: np.ndarray) -> object:
    """A single number that counts the points, with its new value. Any other value stays."""
    if not isinstance(value, np.integer | np.ndarray) or value.size != 1 or value.dtype.kind not in "iu":
        return value
    return np.full_like(value, keep.sum()) if _words(key) & _LENGTHS and value == len(keep) else value


def _words(key: str) -> set[str]:
    """The words of an array's own name, in the singular."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.rpartition("/")[2])
    return {word.removesuffix("s") if word != "class" else word for word in re.findall(r"[a-z]+", name.lower())}


def _are_neighbours(key: str, values: np.ndarray) -> bool:
    """Whether the name of an array with an entry for each point says that the entries are other points."""
    words = _words(key)
    if words & (_LENGTHS | _VALUES - {"id"}):
        return False
    return bool(words & _NEIGHBOURS) or (values.ndim == 2 and values.shape[1] > 1 and bool(words) and words <= _ROWS)


def _could_name_rows(values: np.ndarray, count: int) -> bool:
    return values.dtype.kind in "iu" and values.size > 0 and bool(values.min() >= -1 and values.max() < count)


def _renumbered(values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    signed = values.dtype if values.dtype.kind == "i" else np.int64
    return numbers[values].astype(signed)


def _cells(key: str, values: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells whose corners all stay, in the layout that they had, and which those are."""
    count = len(numbers) - 1
    if values.ndim == 1:
        return _flat_cells(key, values, numbers)
    across = values.shape[0] in (2, 3, 4) and values.shape[1] > 8  # as PyTorch Geometric has them
    cells = (values.T if across else values).astype(np.int64)
    base = int(cells.size > 0 and cells.min() >= 1 and cells.max() == count)  # MATLAB counts from 1
    if cells.size and not _could_name_rows(cells - base, count):
        raise FocuskitError(f"the array {key} names a point that the file does not have")
    new = numbers[cells - base]
    whole = np.logical_and.reduce((new >= 0) | (cells < 0), axis=1)
    kept = (new[whole] + base).astype(values.dtype)
    return kept.T if across else kept, whole


def _flat_cells(key: str, values: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One long list, in which VTK puts the number of corners before each cell."""
    size = int(values[0]) if len(values) else 0
    if size > 1 and len(values) % (size + 1) == 0 and (values[:: size + 1] == size).all():
        cells, whole = _cells(key, values.reshape(-1, size + 1)[:, 1:], numbers)
        return np.insert(cells, 0, size, axis=1).ravel(), whole
    sizes = [_CORNERS[word] for word in _words(key) if word in _CORNERS]
    if len(sizes) != 1 or len(values) % sizes[0]:
        raise FocuskitError(f"cannot tell where each cell of the array {key} ends; give it the shape (cells, corners)")
    cells, whole = _cells(key, values.reshape(-1, sizes[0]), numbers)
    return cells.ravel(), whole


def _apart(key: str, values: np.ndarray, keep: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """An array without an entry for each point, which may still name or count rows."""
    words, count = _words(key), len(keep)
    if words in ({"point", "id"}, {"vertex", "id"}):
        words = {"index"}
    if values.dtype.kind not in "iu" or not values.size or words & _VALUES:
        return values
    before = np.append(0, keep.cumsum())
    if values.ndim == 1 and words & _OFFSETS:
        steps = np.diff(values.astype(np.int64), prepend=0, append=count)
        if (steps >= 0).all() and (values[-1] == count or (values[0] == 0 and steps[1:].all())):
            return before[values].astype(values.dtype)
    if values.ndim < 2 and words & _LENGTHS and values.min() >= 0 and values.sum() == count:
        return np.diff(before[values.cumsum()], prepend=0).astype(values.dtype).reshape(values.shape)
    if not values.ndim or not _could_name_rows(values, count):
        return values
    is_grid = "grid" in words and len(np.unique(values)) > count / 2
    if is_grid or words & (_ROWS | _NEIGHBOURS):
        new = _renumbered(values, numbers)
        return new[(new >= 0) | (values < 0)].astype(values.dtype) if values.ndim == 1 else new
    if values.max() >= count / 2 and len(np.unique(values)) >= 8:
        raise FocuskitError(
            f"the array {key} may name rows of the points; call it faces, indices or ids, or use --mark"
        )
    return values
