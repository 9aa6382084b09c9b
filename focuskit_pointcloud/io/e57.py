"""E57, through pye57's binding of libE57Format. Its higher layer drops fields and rounds coordinates to 32 bits."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pye57
from pye57 import libe57
from pye57.utils import convert_spherical_to_cartesian, get_node

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io.attributes import COLOURS, NORMALS
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.e57_tree import children, copied, opened, read_table, value_at, write_table
from focuskit_pointcloud.io.frame import Frame, rotation_of
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Rewritten, Scan, check_complete, check_count

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_STATES = {_CARTESIAN: "cartesianInvalidState", _SPHERICAL: "sphericalInvalidState"}
_FIELDS = dict(zip((*AXES, *COLOURS), (*_CARTESIAN, "colorRed", "colorGreen", "colorBlue"), strict=True))
_FIELDS |= dict(zip(NORMALS, ("nor:normalX", "nor:normalY", "nor:normalZ"), strict=True)) | {"intensity": "intensity"}
_EXTENSIONS = {"nor": "http://www.libe57.org/E57_NOR_surface_normals.txt", "focuskit": "urn:focuskit:attributes"}
_GROUPS = "/pointGroupingSchemes/groupingByLine/groups"


class E57(Scan):
    """`points` holds all scans in their common frame, with NaN for a point that is marked invalid."""

    frame = Frame("z")

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        if not content.startswith(b"ASTM-E57"):
            raise FocuskitError("not an E57 file, since it does not start with 'ASTM-E57'")
        check_complete(len(content), int.from_bytes(content[16:24], "little"), "bytes")
        self.content = content
        with opened(content) as image:
            root = image.root()
            scans = children(get_node(root, "data3D")) if root.isDefined("data3D") else []
            check_count(sum(get_node(scan, "points").childCount() for scan in scans))
            self.scans = [read_table(get_node(scan, "points"), image) for scan in scans]
            poses = [_pose(scan) for scan in scans]
            self.full_colours = [value_at(scan, "colorLimits/colorRedMaximum", 0) for scan in scans]
            self.has_images = root.isDefined("images2D/0")
            self.frame = self.frame.or_noted(value_at(root, "description", ""))
        self.rotations = [rotation for rotation, _ in poses]
        parts = [
            _local(fields) @ rotation.T + shift for fields, (rotation, shift) in zip(self.scans, poses, strict=True)
        ]
        self.sizes = [len(part) for part in parts]
        self.points = np.concatenate([np.empty((0, 3)), *parts])
        # A merged or converted cloud has a pose too, but neither a grid nor angles.
        if len(poses) == 1 and {"rowIndex", "sphericalRange"} & self.scans[0].keys():
            self.origin = poses[0][1]

    def columns(self) -> Columns:
        columns = super().columns()
        parts = [_attributes(*scan) for scan in zip(self.scans, self.rotations, self.full_colours, strict=True)]
        for name in dict.fromkeys(name for part in parts for name in part):
            values = [part.get(name, np.zeros(size, np.uint8)) for part, size in zip(parts, self.sizes, strict=True)]
            columns[name] = np.concatenate(values)
        if len(parts) > 1:
            columns["scan"] = np.repeat(np.arange(len(parts), dtype="u2"), self.sizes)
        return columns

    def extras(self) -> list[str]:
        extras = ["the pose and the description of each scan"]
        return [*extras, "the images"] if self.has_images else extras

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        with tempfile.TemporaryDirectory() as folder, opened(self.content) as source:
            path = Path(folder, "new.e57")
            target = libe57.ImageFile(str(path), "w")
            try:
                self._copy(source, target, keep, marks)
                target.close()
            except libe57.E57Exception as error:
                target.cancel()
                raise FocuskitError(f"this E57 file cannot be written again ({str(error).splitlines()[0]})") from None
            return path.read_bytes(), []

    def _copy(self, source: Any, target: Any, keep: np.ndarray, marks: np.ndarray | None) -> None:
        """Copy the whole tree, with only the kept rows of each scan."""
        extensions = {source.extensionsPrefix(at): source.extensionsUri(at) for at in range(source.extensionsCount())}
        if marks is not None:
            extensions.setdefault("focuskit", _EXTENSIONS["focuskit"])
        for prefix, address in extensions.items():
            target.extensionsAdd(prefix, address)
        pending: list[tuple[Any, Any]] = []
        for child in children(source.root()):
            target.root().set(child.elementName(), copied(child, target, pending))
        starts = np.cumsum([0, *self.sizes])
        for old, new in pending:
            if isinstance(old, libe57.BlobNode):
                new.write(old.read_buffer(), 0, old.byteCount())
                continue
            found = re.fullmatch(rf"/data3D/(\d+)(/points|{_GROUPS})", old.pathName())
            if not found:
                write_table(new, target, read_table(old, source))
                continue
            number = int(found[1])
            rows = slice(starts[number], starts[number + 1])
            if found[2] == _GROUPS:
                write_table(new, target, _regrouped(read_table(old, source), keep[rows]))
                continue
            fields = {name: values[keep[rows]] for name, values in self.scans[number].items()}
            if marks is not None:
                if f"focuskit:{MARK}" not in fields:
                    prototype = libe57.StructureNode(new.prototype())
                    prototype.set(f"focuskit:{MARK}", libe57.IntegerNode(target, 0, 0, 1))
                fields[f"focuskit:{MARK}"] = marks[rows]
            write_table(new, target, fields)

    @staticmethod
    def create(draft: Draft) -> bytes:
        draft.numeric()
        coloured = draft.colours(16 if draft.coloured and draft.columns["red"].dtype == np.uint16 else 8)
        fields = {}
        for name, values in draft.columns.items():
            known = name in _FIELDS and (coloured or name not in COLOURS)
            word = re.sub(r"^(?=[\d.-])|[^\w.-]", "_", name, flags=re.ASCII)
            fields[_FIELDS[name] if known else f"focuskit:{word}"] = values
        missing = ~np.isfinite(draft.points).all(axis=1)
        if missing.any():
            fields |= {name: np.where(missing, 0.0, fields[name]) for name in _CARTESIAN}
            fields[_STATES[_CARTESIAN]] = np.where(missing, 2, 0)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "new.e57")
            with pye57.E57(str(path), "w") as file:
                _add_scan(file, fields, draft.note(E57.frame))
            return path.read_bytes()


def _pose(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rotation `(3, 3)` and the shift `(3,)` from a scan's own frame to the file's."""
    rotation = rotation_of([value_at(scan, f"pose/rotation/{name}", 0.0) for name in "wxyz"])
    return rotation, np.array([value_at(scan, f"pose/translation/{axis}", 0.0) for axis in AXES], float)


def _local(fields: Columns) -> np.ndarray:
    """The points `(N, 3)` in their scan's own frame."""
    for names, state in _STATES.items():
        if all(name in fields for name in names):
            points = np.stack([fields[name] for name in names], axis=1, dtype=np.float64)
            if names == _SPHERICAL:
                points = convert_spherical_to_cartesian(points)
            missing = fields[state] != 0 if state in fields else np.zeros(len(points), bool)
            if "rowIndex" in fields or names == _SPHERICAL:  # no return comes from the scanner's own place
                missing |= ~points.any(axis=1)
            points[missing] = np.nan
            return points
    raise FocuskitError("has a scan with neither Cartesian nor spherical coordinates")


def _attributes(fields: Columns, rotation: np.ndarray, full_colour: float) -> Columns:
    """A scan's other fields under the common names, with its normals turned as its points are."""
    names = {field: name for name, field in _FIELDS.items()}
    geometry = (*_CARTESIAN, *_SPHERICAL, *_STATES.values())
    columns = {
        names.get(field, field.rpartition(":")[2]): values for field, values in fields.items() if field not in geometry
    }
    if all(name in columns for name in NORMALS):
        columns |= dict(zip(NORMALS, rotation @ np.stack([columns[name] for name in NORMALS]), strict=True))
    if full_colour not in (0, 1, 255, 65535) and full_colour > 255:  # such as 10 or 12 bits
        columns |= {name: columns[name] / full_colour for name in COLOURS if name in columns}
    return columns


def _regrouped(groups: Columns, keep: np.ndarray) -> Columns:
    """The lines of a gridded scan, each with its new first row and number of rows."""
    if "startPointIndex" not in groups or "pointCount" not in groups:
        return groups
    before, starts = np.append(0, keep.cumsum()), groups["startPointIndex"].astype(np.int64)
    counts = before[(starts + groups["pointCount"]).clip(max=len(keep))] - before[starts]
    groups = groups | {"startPointIndex": before[starts], "pointCount": counts}
    return {name: values[counts > 0] for name, values in groups.items()}


def _add_scan(file: pye57.E57, fields: Columns, note: str) -> None:
    image = file.image_file
    for prefix, address in _EXTENSIONS.items():
        image.extensionsAdd(prefix, address)
    if note:
        file.root.set("description", libe57.StringNode(image, note))
    scan, prototype = libe57.StructureNode(image), libe57.StructureNode(image)
    scan.set("guid", libe57.StringNode(image, file.root["guid"].value() + "-0"))
    for name, values in fields.items():
        if values.dtype.kind == "f":
            prototype.set(name, libe57.FloatNode(image, 0.0, libe57.E57_DOUBLE))
        else:
            low, high = (0, 2) if name in _STATES.values() else (np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
            prototype.set(name, libe57.IntegerNode(image, 0, low, high))
    for group, names in (("color", ("colorRed", "colorGreen", "colorBlue")), ("intensity", ("intensity",))):
        if names[0] in fields:
            scan.set(f"{group}Limits", _limits(image, {name: fields[name] for name in names}))
    table = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
    scan.set("points", table)
    file.data3d.append(scan)
    write_table(table, image, fields)


def _limits(image: Any, fields: Columns) -> Any:
    """The ranges by which viewers scale colours and intensity."""
    limits = libe57.StructureNode(image)
    for name, values in fields.items():
        if values.dtype.kind == "f":
            bounds = [np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=1)]
            nodes = [libe57.FloatNode(image, float(bound)) for bound in bounds]
        else:
            high = values.max(initial=1) if name == "intensity" else np.iinfo(values.dtype).max
            nodes = [libe57.IntegerNode(image, int(bound)) for bound in (values.min(initial=0), high)]
        limits.set(f"{name}Minimum", nodes[0])
        limits.set(f"{name}Maximum", nodes[1])
    return limits
