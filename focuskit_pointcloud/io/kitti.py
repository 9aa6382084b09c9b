"""KITTI's headerless float32 rows of x, y, z and reflectance, and nuScenes' `.pcd.bin` with a ring number."""

from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.scan import AXES, Columns, Scan, check_count


class Kitti(Scan):
    up = "z"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        dtype = _layout(path)
        count, spare = divmod(path.stat().st_size, dtype.itemsize)
        if spare:
            raise FocuskitError(f"truncated or not a KITTI file, whose size is a multiple of {dtype.itemsize} bytes")
        check_count(count)
        self.records = np.fromfile(path, dtype)
        with np.errstate(invalid="ignore"):
            self.points = records.coordinates(self.columns())
            reach, intensity = np.abs(self.points[self.valid]), self.records["intensity"]
            if ((intensity < 0) | (intensity > 2**16)).any() or not 1e-3 < reach.max(initial=0) < 1e8:
                raise FocuskitError("not a KITTI file, since its values are no float32 x, y, z and reflectance")

    def columns(self) -> Columns:
        return records.split(self.records)

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        self.create(path, records.split(records.marked(self.records, marks)[keep]))

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        rows = np.zeros(len(columns["x"]), _layout(path))
        for name, values in columns.items():
            if name not in (rows.dtype.names or ()):
                raise FocuskitError(f"a KITTI file has no room for the attribute {name}; write .ply or .pcd")
            rows[name] = values
            if name in AXES and np.abs(rows[name] - values).max(initial=0, where=np.isfinite(values)) > 1e-4:
                raise FocuskitError("a KITTI file would round these coordinates to 32 bits; write .ply or .laz")
        rows.tofile(path)


def _layout(path: Path) -> np.dtype:
    names = [*AXES, "intensity"] + ["ring"] * path.name.lower().endswith(".pcd.bin")
    return np.dtype([(name, "<f4") for name in names])
