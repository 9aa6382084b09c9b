"""The Point Cloud Library's PCD: ascii, binary and compressed, organised or not."""

from pathlib import Path

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Scan, check_complete, check_count


class Pcd(Scan):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            header = [""]
            while not header[-1].startswith("DATA"):
                header.append(file.readline(2**16).decode("utf-8-sig", "replace").strip())
                if len(header) > 200:
                    raise FocuskitError("truncated or not a PCD file, since it has no header that ends in DATA")
            fields = next((line.split()[1:] for line in header if line.startswith("FIELDS")), [])
            optional = ["HEIGHT 1", "COUNT" + " 1" * len(fields)]  # versions before 0.7 may leave these out
            self.meta = meta = MetaData.parse_header([*optional, *header, "VERSION 0.7"])
            check_count(meta.points)
            dtype = meta.build_dtype()
            if meta.data == Encoding.ASCII:
                lines = [line for line in file if line.strip()]
                check_complete(len(lines), meta.points)
                self.records = records.parse(lines, dtype)
            elif meta.data == Encoding.BINARY:
                self.records = np.fromfile(file, dtype, meta.points)
                check_complete(len(self.records), meta.points)
            else:
                packed, unpacked = map(int, np.fromfile(file, "<u4", 2))
                check_complete(path.stat().st_size - file.tell(), packed, "compressed bytes")
                if unpacked != meta.points * dtype.itemsize:
                    raise FocuskitError("its compressed block does not match its header")
                file.seek(0)
                self.records = _regroup(PointCloud.from_fileobj(file).pc_data, meta, reading=True)
        self.points = records.coordinates(records.split(self.records))

    @property
    def organised(self) -> bool:
        return self.meta.height > 1 and self.meta.height * self.meta.width == len(self.records)

    def columns(self) -> Columns:
        columns = {name: values for name, values in records.split(self.records).items() if not name.startswith("#")}
        for name in {"rgb", "rgba"} & columns.keys():
            packed = columns.pop(name)
            packed = packed.astype("<f4" if packed.dtype.kind == "f" else "<u4").view("<u4")
            shifts = {"red": 16, "green": 8, "blue": 0} | ({"alpha": 24} if name == "rgba" else {})
            columns |= {colour: (packed >> shift).astype(np.uint8) for colour, shift in shifts.items()}
        return columns

    def extras(self) -> list[str]:
        return ["the grid of an organised cloud"] * self.organised

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        """An organised cloud keeps its grid, with NaN where a point is removed."""
        rows, meta = records.marked(self.records, marks), self.meta
        if marks is not None and MARK not in meta.fields:
            added = {"fields": MARK, "size": 1, "type": "U", "count": 1}
            meta = meta.derive(**{key: (*getattr(meta, key), value) for key, value in added.items()})
        if self.organised and records.split(rows)["x"].dtype.kind == "f":
            rows = rows.copy()
            for axis in AXES:
                records.split(rows)[axis][~keep] = np.nan
        else:
            rows = rows[keep]
            meta = meta.derive(points=len(rows), width=len(rows), height=1)
        if meta.data == Encoding.ASCII:  # pypcd4 prints ten decimals, which wipes out packed colours
            with path.open("wb") as file:
                file.write(meta.compose_header().encode())
                records.print_to(file, rows)
        else:
            compressed = meta.data != Encoding.BINARY
            PointCloud(meta, _regroup(rows, meta, reading=False) if compressed else rows).save(path, meta.data)
            if compressed and max(meta.count) > 1 and PointCloud.from_path(path).metadata.data == Encoding.BINARY:
                PointCloud(meta, rows).save(path, Encoding.BINARY)  # pypcd4 falls back to this if nothing compresses

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        columns = records.numeric(columns, ".pcd")
        if all(name in columns and columns[name].dtype == np.uint8 for name in ("red", "green", "blue")):
            columns["rgb"] = PointCloud.encode_rgb([columns.pop(name) for name in ("red", "green", "blue")])
        types = [values.dtype for values in columns.values()]
        PointCloud.from_points(list(columns.values()), list(columns), types).save(path)


def _regroup(rows: np.ndarray, meta: MetaData, reading: bool) -> np.ndarray:
    """Compressed files hold a field of COUNT > 1 point by point, where pypcd4 takes it value by value."""
    rows = rows.copy()
    for field, count in zip(meta.fields, meta.count, strict=True):
        if count > 1:
            names = [f"{field}__{at:04d}" for at in range(count)]
            block = np.stack([rows[name] for name in names])
            block = block.reshape(-1, count).T if reading else block.T.reshape(count, -1)
            for name, values in zip(names, block, strict=True):
                rows[name] = values
    return rows
