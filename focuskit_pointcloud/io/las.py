"""LAS and LAZ. Coordinates stay the stored integers, so a rewrite is exact."""

import copy
from pathlib import Path

import laspy
import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Scan, check_complete, check_count


class Las(Scan):
    up = "z"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with laspy.open(path) as reader:
            header = reader.header
            check_count(header.point_count)
            if not header.are_points_compressed:
                stored = max(path.stat().st_size - header.offset_to_point_data, 0)
                check_complete(stored // header.point_format.size, header.point_count)
            self.data = reader.read()
        self.points = np.asarray(self.data.xyz)

    def columns(self) -> Columns:
        columns = super().columns()
        for name in list(self.data.point_format.dimension_names)[3:]:
            values = np.asarray(self.data[name])
            columns |= {name: values} if values.ndim == 1 else {f"{name}_{i}": v for i, v in enumerate(values.T)}
        return columns

    def extras(self) -> list[str]:
        return ["the CRS and other header records"] * bool(self.data.vlrs or self.data.evlrs)

    def rewrites(self, suffix: str) -> bool:
        return suffix in (".las", ".laz")

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        header = copy.deepcopy(self.data.header)
        for stored in (header.vlrs, header.evlrs or []):  # a COPC index is void once points move
            stored[:] = [record for record in stored if record.user_id != "copc"]
        data = laspy.LasData(header, laspy.PackedPointRecord(self.data.points.array[keep], header.point_format))
        if marks is not None:
            if MARK not in header.point_format.dimension_names:
                data.add_extra_dim(laspy.ExtraBytesParams(MARK, "u1", "1 for an outlier"))
            data[MARK] = marks[keep]
        data.write(path)

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        """Coordinates go on the finest decimal grid that 32 bits span."""
        columns = records.numeric(columns, path.suffix)
        points = records.coordinates(columns)
        if not len(points) or not np.isfinite(points).all():
            raise FocuskitError(f"{path.suffix} cannot hold NaN rows or no rows; write the input's format")
        header = laspy.LasHeader(version="1.4", point_format=7 if "red" in map(str.lower, columns) else 6)
        header.offsets = np.round((points.min(axis=0) + points.max(axis=0)) / 2)
        header.scales = 10 ** np.ceil(np.log10(np.abs(points - header.offsets).max(axis=0).clip(min=1e-3) / 2e9))
        standard, attributes = {field.name: field for field in header.point_format.dimensions}, {}
        for name, values in columns.items():
            field = standard.get(name.lower())
            if field and np.all((values >= field.min) & (values <= field.max) & _whole_or_float(values, field)):
                attributes[field.name] = values.astype(field.dtype or np.uint8)
            elif name not in AXES:
                name = f"{name}_" if field else name[:32]
                header.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
                attributes[name] = values
        data = laspy.LasData(header)
        data.xyz = points
        for name, values in attributes.items():
            data[name] = values
        data.write(path)


def _whole_or_float(values: np.ndarray, field: laspy.DimensionInfo) -> np.ndarray:
    return (values == np.round(values)) | (field.kind == laspy.DimensionKind.FloatingPoint)
