"""LAS and LAZ. Coordinates stay the stored integers, so a rewrite is exact."""

import io
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesVlr

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import las_file, records
from focuskit_pointcloud.io.attributes import plain
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Rewritten, Scan

_NOTE = (b"focuskit", 1)
_WKT, _KEYS = (b"LASF_Projection", 2112), (b"LASF_Projection", 34735)


class Las(Scan):
    frame = Frame("z")

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self.file = las_file.parse(content)
        self.surplus = self.file.surplus
        self.layout, self.described = _layout(self.file)
        self.scales, self.offsets = np.reshape(struct.unpack_from("<6d", content, 131), (2, 3))
        self.points = self._coordinates(self.file)
        wkt, keys = self.file.find(_WKT) or self.file.find((b"liblas", 2112)), self.file.find(_KEYS)
        if wkt or keys:
            from focuskit_pointcloud.io.las_crs import frame_of

            self.frame = frame_of(wkt, keys)
        else:
            self.frame = self.frame.or_noted(self.file.find(_NOTE).decode("ascii", "replace"))

    def _record(self, file: las_file.LasFile) -> laspy.ScaleAwarePointRecord:
        rows = file.points.reshape(-1).view(self.layout.dtype())
        return laspy.ScaleAwarePointRecord(rows, self.layout, self.scales, self.offsets)

    def _coordinates(self, file: las_file.LasFile) -> np.ndarray:
        rows = self._record(file).array
        axes = zip("XYZ", self.scales, self.offsets, strict=True)
        return np.stack([rows[name] * scale + offset for name, scale, offset in axes], axis=1)

    def columns(self) -> Columns:
        record = self._record(self.file)
        fields = {name: np.asarray(record[name]) for name in list(self.layout.dimension_names)[3:]}
        return super().columns() | records.flat(fields)

    def extras(self) -> list[str]:
        keys = {record.key for record in self.file.records + self.file.extended} - {_NOTE, las_file.EXTRA_BYTES}
        return ["the CRS and other header records"] if keys else []

    def rewrites(self, suffix: str) -> bool:
        return suffix in (".las", ".laz")

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        file = replace(self.file, points=self.file.points[keep])
        file.summarise(self._coordinates(file), np.asarray(self._record(file)["return_number"]))
        lost = ["the spatial index"] if any(map(_is_index, file.records + file.extended)) else []
        file.records = [record for record in file.records if not _is_index(record)]
        file.extended = [record for record in file.extended if not _is_index(record)]
        if marks is not None and MARK in self.layout.dimension_names:
            self._record(file)[MARK] = marks
        elif marks is not None:
            file = file.with_byte(MARK, self.described, marks)
        return file.pack(compressed=suffix == ".laz"), lost

    @staticmethod
    def create(draft: Draft) -> bytes:
        """Coordinates go on the finest decimal grid that 32 bits span."""
        draft.numeric()
        points = draft.points
        if not len(points) or not np.isfinite(points).all():
            raise FocuskitError(f"{draft.suffix} cannot hold NaN rows or no rows; write .ply or .pcd")
        point_format = 6
        if draft.colours(16):
            point_format = 8 if "nir" in draft.columns else 7
        header = laspy.LasHeader(version="1.4", point_format=point_format)
        header.global_encoding.wkt = True  # these point formats demand it
        low, high = np.array([(values.min(), values.max()) for values in points.T]).T
        header.offsets = np.round((low + high) / 2)
        header.scales = 10 ** np.ceil(
            np.log10(np.maximum(high - header.offsets, header.offsets - low).clip(1e-3) / 2e9)
        )
        if header.scales.max() > 1e-3:
            draft.lost.append(f"the precision of coordinates beyond {header.scales.max():g}")
        note = draft.note(Las.frame)
        if note:
            header.vlrs.append(laspy.VLR(_NOTE[0].decode(), _NOTE[1], "The up axis and the units", note.encode()))
        attributes = _attributes(draft.columns, header)
        data = laspy.LasData(header)
        data.xyz = points
        for name, values in attributes.items():
            data[name] = values
        file = io.BytesIO()
        data.write(file, do_compress=draft.suffix == ".laz")
        return file.getvalue()


def _is_index(record: las_file.Record) -> bool:
    """The indexes of COPC and of LAStools are void once points move."""
    return record.key[0] == b"copc" or record.key == (b"LAStools", 30)


def _layout(file: las_file.LasFile) -> tuple[laspy.PointFormat, int]:
    """The fields of a point, and how many of its extra bytes the file describes."""
    layout = laspy.PointFormat(file.point_format)
    if file.extra_size < 0:
        raise FocuskitError(f"damaged, since its points are too short for point format {file.point_format}")
    with suppress(ValueError, laspy.LaspyException):  # bytes with a faulty description stay as bytes
        described, fields = laspy.PointFormat(file.point_format), ExtraBytesVlr()
        fields.parse_record_data(file.find(las_file.EXTRA_BYTES))
        for field in fields.type_of_extra_dims():
            described.add_extra_dimension(field)
        if described.dtype().itemsize <= file.points.shape[1]:
            layout = described
    known = layout.num_extra_bytes
    if known < file.extra_size:
        kind, count = laspy.DimensionKind.UnsignedInteger, file.extra_size - known
        layout.dimensions.append(laspy.DimensionInfo("ExtraBytes", kind, 8 * count, count, is_standard=False))
    return layout, known


def _attributes(columns: Columns, header: laspy.LasHeader) -> Columns:
    """The values of the standard fields that columns fit, and of extra fields that are added for the others."""
    standard = {plain(field.name): field for field in header.point_format.dimensions}
    ones = np.ones(len(columns["x"]), np.uint8)
    attributes = {"return_number": ones, "number_of_returns": ones}
    for name, values in columns.items():
        if name in AXES:
            continue
        field = standard.get(plain(name))
        if field and field.name not in "XYZ" and _fits(values, field):
            attributes[standard.pop(plain(name)).name] = values.astype(field.dtype or np.uint8)
            continue
        if name == "intensity":
            attributes[name] = _intensity(values)
        name = name.encode("ascii", "replace").decode()[:28]
        while name in header.point_format.dimension_names or name in header.point_format.dtype().names:
            name += "_"
        header.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
        attributes[name] = values
    return attributes


def _fits(values: np.ndarray, field: laspy.DimensionInfo) -> bool:
    if field.kind == laspy.DimensionKind.FloatingPoint:
        return True
    return bool(np.all((values >= field.min) & (values <= field.max) & (values == np.round(values))))


def _intensity(values: np.ndarray) -> np.ndarray:
    """LAS's 16 bits for shares of 1, for the -2,048 to 2,047 of PTS, or for any other values by their range."""
    values = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    for bounds in ((0, 1), (0, 65535), (-2048, 2047)):
        if bounds[0] <= low and high <= bounds[1]:
            low, high = bounds
            break
    return np.rint((values - low) / ((high - low) or 1) * 65535).astype(np.uint16)
