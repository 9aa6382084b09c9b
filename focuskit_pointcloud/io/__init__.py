"""Reading and writing the point-cloud files that people have."""

import gzip
import importlib
import io
from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.files import atomic
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.scan import AXES, MARK, MOST_BYTES, Columns, Scan, check_size

__all__ = [
    "SUFFIXES",
    "Scan",
    "check_output",
    "is_scan",
    "read",
    "read_all",
    "read_array",
    "suffix_of",
    "write",
    "write_cleaned",
]

# Each module is imported on first use, since its library may take longer to load than the file.
_FORMATS = {
    ".ply": "ply.Ply",
    ".pcd": "pcd.Pcd",
    ".npy": "arrays.Npy",
    ".npz": "arrays.Npz",
    ".bin": "kitti.Kitti",
    ".e57": "e57.E57",
    ".ptx": "ptx.Ptx",
    **dict.fromkeys([".las", ".laz"], "las.Las"),
    **dict.fromkeys([".xyz", ".pts", ".csv", ".tsv", ".txt", ".asc"], "text.Text"),
    **dict.fromkeys([".h5", ".hdf5"], "arrays.Hdf5"),
    **dict.fromkeys([".off", ".obj", ".stl"], "mesh.Mesh"),
    **dict.fromkeys([".glb", ".gltf"], "gltf.Gltf"),
}
SUFFIXES = tuple(sorted(_FORMATS))  # each may be followed by `.gz`


def suffix_of(path: Path | str) -> str:
    """The suffix that names a file's format, in lower case and without `.gz`."""
    return _unzipped(Path(path)).suffix.lower()


def is_scan(path: Path | str) -> bool:
    """Whether the name is that of a format that can be read."""
    return suffix_of(path) in _FORMATS


def read(path: Path | str) -> Scan:
    """The one scan in a file, whose suffix names its format."""
    scan = _open(Path(path))
    if scan.clouds > 1:
        raise FocuskitError(f"{path}: holds {scan.clouds:,} clouds, expected one")
    return scan


def read_all(path: Path | str) -> list[Scan]:
    """Every scan in a file: one, or `M` for an array of shape `(M, N, 3)`."""
    return _open(Path(path)).parts()


def read_array(array: np.ndarray) -> list[Scan]:
    """Every scan in an array, as `read_all` gives them for the same array in an NPY file."""
    from focuskit_pointcloud.io.arrays import InMemory

    with np.errstate(all="ignore"):
        return _finished(InMemory(np.asarray(array))).parts()


def write(path: Path | str, points: np.ndarray, attributes: Columns | None = None) -> list[str]:
    """Write `(N, 3)` points, and attributes of `N` values each, as a new file.

    An attribute that the format has no room for is refused. Returns any precision or names that were lost.
    """
    path, points = Path(path), np.asarray(points)
    check_output(path)
    if points.ndim != 2 or points.shape[1] != 3:
        raise FocuskitError(f"points must have shape (N, 3), got {points.shape}")
    given = {name: np.asarray(values) for name, values in (attributes or {}).items()}
    for name, values in given.items():
        if values.shape != (len(points),):
            raise FocuskitError(f"the attribute {name} must have shape ({len(points)},), got {values.shape}")
    draft = Draft(_unzipped(path), dict(zip(AXES, points.T, strict=True)) | given)
    content = _format(path).create(draft)
    if draft.dropped:
        raise FocuskitError(f"{path} has no room for the attribute {draft.dropped[0]}; write .csv or .npz")
    _save(path, content)
    return draft.lost


def write_cleaned(scan: Scan, path: Path | str, outliers: np.ndarray, mark: bool = False) -> list[str]:
    """Write the scan without its outliers and its rows that hold no point, or whole with an `outlier` attribute.

    Returns all that the output could not keep.
    """
    path = Path(path)
    check_output(path)
    keep = np.ones_like(outliers) if mark else scan.valid & ~outliers
    marks = outliers.astype(np.uint8) if mark else None
    unread = ["what follows the rows that the header declares"] if scan.surplus else []
    if scan.rewrites(suffix_of(path)):
        content, lost = scan.rewrite(suffix_of(path), keep, marks)
        _save(path, content)
        return lost + unread
    if scan.sampled and _format(path) is type(scan):
        raise FocuskitError(f"{path}: points cannot be written as a mesh; choose a point format such as .ply")
    columns = scan.columns()
    if marks is not None:
        columns[MARK] = marks
    draft = Draft(_unzipped(path), {name: values[keep] for name, values in columns.items()}, scan.frame)
    content = _format(path).create(draft)
    if mark and MARK in draft.dropped:
        raise FocuskitError(f"{path} has no room for the attribute {MARK}; write .ply or .pcd")
    _save(path, content)
    return [*scan.extras(), *unread, *draft.lost, *(f"the attribute {name}" for name in draft.dropped)]


def check_output(path: Path) -> None:
    """Refuse a suffix that points cannot be written to."""
    if not _format(path).writable:
        raise FocuskitError(f"{path}: points cannot be written as a mesh; choose a point format such as .ply")


def _open(path: Path) -> Scan:
    if not path.is_file():
        raise FocuskitError(f"{path} is a folder, expected a file" if path.is_dir() else f"{path} does not exist")
    kind = _format(path)
    try:
        with np.errstate(all="ignore"):
            return _finished(kind(_unzipped(path), _load(path)))
    except FocuskitError as error:
        raise FocuskitError(f"{path}: {error}") from error
    except MemoryError:
        raise FocuskitError(f"{path}: too large for the memory that is free") from None
    except PermissionError as error:
        raise FocuskitError(f"{path} cannot be read: {error.strerror}") from None
    except Exception as error:  # the libraries raise anything on a damaged file
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:120]
        raise FocuskitError(f"{path}: damaged, or not a {suffix_of(path)} file ({cause})") from error


def _finished(scan: Scan) -> Scan:
    """The scan in one unit of length, once it is known to hold points that can be used."""
    if not len(scan.points):
        raise FocuskitError("holds no points")
    if not scan.valid.any():
        raise FocuskitError("holds no points with finite coordinates")
    points = scan.points if scan.valid.all() else scan.points[scan.valid]
    if max(points.max(), -points.min()) > np.finfo(np.float32).max:
        raise FocuskitError("holds coordinates over the limit of 3e38")
    scan.level()
    return scan


def _load(path: Path) -> bytes:
    check_size(path.stat().st_size)
    content = path.read_bytes()
    # A browser may unpack a download and leave its name.
    if path != _unzipped(path) and content.startswith(b"\x1f\x8b"):
        unpacked = io.BytesIO()
        with gzip.open(io.BytesIO(content)) as file:
            while unpacked.tell() <= MOST_BYTES and unpacked.write(file.read(2**24)):
                pass
        check_size(unpacked.tell())
        content = unpacked.getvalue()
    if not content:
        raise FocuskitError("is empty")
    return content


def _save(path: Path, content: bytes) -> None:
    if path != _unzipped(path):
        content = gzip.compress(content, compresslevel=3, mtime=0)
    with atomic(path) as temporary:
        temporary.write_bytes(content)


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _format(path: Path) -> type[Scan]:
    if not is_scan(path):
        known = " ".join(SUFFIXES)
        raise FocuskitError(f"{path}: unknown point-cloud format, expected one of {known}, with or without .gz")
    module, name = _FORMATS[suffix_of(path)].split(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
