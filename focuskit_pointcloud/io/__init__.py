"""Reading and writing the point-cloud files that people have."""

import importlib
from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.files import atomic
from focuskit_pointcloud.io.scan import AXES, MARK, MOST_BYTES, Columns, Scan

__all__ = ["SUFFIXES", "Scan", "check_output", "read", "read_all", "write", "write_cleaned"]

# Each module is imported on first use, since its library may take longer to load than the file.
_FORMATS = {
    ".ply": "ply.Ply",
    ".pcd": "pcd.Pcd",
    ".npy": "arrays.Npy",
    ".npz": "arrays.Npz",
    ".bin": "kitti.Kitti",
    **dict.fromkeys([".las", ".laz"], "las.Las"),
    **dict.fromkeys([".xyz", ".pts", ".csv", ".tsv", ".txt", ".asc"], "text.Text"),
    **dict.fromkeys([".h5", ".hdf5"], "arrays.Hdf5"),
    **dict.fromkeys([".off", ".obj", ".stl"], "mesh.Mesh"),
}
SUFFIXES = tuple(sorted(_FORMATS))


def read(path: Path | str) -> Scan:
    """The one scan in a file, whose suffix names its format."""
    scan = _open(Path(path))
    if scan.clouds > 1:
        raise FocuskitError(f"{path}: holds {scan.clouds:,} clouds, expected one")
    return scan


def read_all(path: Path | str) -> list[Scan]:
    """Every scan in a file: one, or `M` for an array of shape `(M, N, 3)`."""
    scan = _open(Path(path))
    return [scan] if scan.clouds == 1 else [scan.part(number) for number in range(scan.clouds)]


def _open(path: Path) -> Scan:
    if not path.is_file():
        raise FocuskitError(f"{path} is a folder, expected a file" if path.is_dir() else f"{path} does not exist")
    kind, size = _format(path), path.stat().st_size
    if not size:
        raise FocuskitError(f"{path} is empty")
    if size > MOST_BYTES:
        raise FocuskitError(f"{path} has {size / 2**30:.1f} GiB, over the limit of {MOST_BYTES // 2**30} GiB")
    try:
        scan = kind(path)
    except FocuskitError as error:
        raise FocuskitError(f"{path}: {error}") from error
    except Exception as error:  # the libraries raise anything on a damaged file
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:120]
        raise FocuskitError(f"{path}: damaged, or not a {path.suffix} file ({cause})") from error
    if not scan.valid.any():
        raise FocuskitError(f"{path}: holds no points" + " with finite coordinates" * bool(len(scan.points)))
    if np.abs(scan.points).max(initial=0, where=scan.valid[:, None]) > np.finfo(np.float32).max:
        raise FocuskitError(f"{path}: holds coordinates over the limit of 3e38")
    return scan


def write(path: Path | str, points: np.ndarray, attributes: Columns | None = None) -> None:
    """Write `(N, 3)` points, and attributes of `N` values each, as a new file."""
    path = Path(path)
    check_output(path)
    with atomic(path) as temporary:
        _format(path).create(temporary, dict(zip(AXES, np.asarray(points).T, strict=True)) | (attributes or {}))


def write_cleaned(scan: Scan, path: Path, outliers: np.ndarray, mark: bool = False) -> list[str]:
    """Write the scan without its outliers and NaN rows, or whole with an `outlier` attribute.

    Returns what the output's format cannot hold. That is nothing if it is the scan's own format.
    """
    check_output(path)
    keep, marks = (np.ones_like(outliers), outliers.astype(np.uint8)) if mark else (scan.valid & ~outliers, None)
    if scan.rewrites(path.suffix.lower()):
        with atomic(path) as temporary:
            scan.rewrite(temporary, keep, marks)
        return []
    columns = scan.columns() | ({} if marks is None else {MARK: marks})
    with atomic(path) as temporary:
        _format(path).create(temporary, {name: values[keep] for name, values in columns.items()})
    return scan.extras()


def check_output(path: Path) -> None:
    """Refuse a suffix that points cannot be written to."""
    if not _format(path).writable:
        raise FocuskitError(f"{path}: points cannot be written as a mesh; choose a point format such as .ply")


def _format(path: Path) -> type[Scan]:
    if path.suffix.lower() not in _FORMATS:
        raise FocuskitError(f"{path}: unknown point-cloud format, expected one of {' '.join(SUFFIXES)}")
    module, name = _FORMATS[path.suffix.lower()].split(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
