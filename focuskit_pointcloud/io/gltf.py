"""glTF 2 and GLB: the meshes and points of the default scene, where its nodes put them.

trimesh is not used, since it misreads sparse and normalised positions and leaves out fans, all in silence.
"""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.files import decode_text
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.attributes import COLOURS, NORMALS
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame, rotation_of
from focuskit_pointcloud.io.scan import AXES, Columns, Scan, check_complete, check_count, check_size
from focuskit_pointcloud.io.surface import SAMPLES, check_corners, fan, strip_triangles, surface_samples

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_MOST_NODES = 1_000_000


class Gltf(Scan):
    """`points` are samples of the faces, or the point primitives where those outnumber the faces' corners."""

    frame = Frame("y")

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        asset = _Asset(path, content)
        self.frame = self.frame.or_noted(str(asset.tree["asset"].get("extras")))
        self.primitives: list[Columns] = []
        vertices, triangles, corners, count = [], [], 0, 0
        for primitive, transform in asset.primitives():
            points = asset.array(primitive["attributes"]["POSITION"]) @ transform[:3, :3].T + transform[:3, 3]
            rows = asset.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(points))
            check_corners(rows, len(points))
            mode = primitive.get("mode", _TRIANGLES)
            if mode == _POINTS:
                columns = dict(zip(AXES, points.T, strict=True)) | _attributes(asset, primitive, transform)
                self.primitives.append({name: values[rows] for name, values in columns.items()})
                count += len(rows)
            elif mode >= _TRIANGLES:
                triangles.append(_triangles(rows.astype(np.int64), mode) + corners)
                vertices.append(points)
                corners += len(points)
            check_count(count + corners)
        self.sampled, self.mixed = corners > count, bool(corners and count)
        if self.sampled:
            rng = np.random.default_rng(0)
            self.points = surface_samples(np.concatenate(vertices), np.concatenate(triangles), SAMPLES, rng)[0]
        else:
            self.points = np.concatenate([np.empty((0, 3)), *map(records.coordinates, self.primitives)])

    def columns(self) -> Columns:
        columns, parts = super().columns(), [] if self.sampled else self.primitives
        for name in dict.fromkeys(name for part in parts for name in part if name not in AXES):
            columns[name] = np.concatenate([part.get(name, np.zeros(len(part["x"]), np.uint8)) for part in parts])
        return columns

    def extras(self) -> list[str]:
        extras = ["the mesh itself" if self.sampled else "the scene's nodes and materials"]
        if self.mixed:
            extras.append("the points beside the mesh" if self.sampled else "the faces beside the points")
        return extras

    def notes(self, count: int) -> list[str]:
        if self.mixed:
            return [*super().notes(count), f"{self.extras()[-1]} were left out"]
        return super().notes(count)

    def rewrites(self, suffix: str) -> bool:
        return False

    @staticmethod
    def create(draft: Draft) -> bytes:
        """One primitive of points. Its node holds any large offset, since positions have 32 bits."""
        draft.numeric()
        points = draft.points
        if not len(points) or not np.isfinite(points).all():
            raise FocuskitError(f"{draft.suffix} cannot hold NaN rows or no rows; write .ply or .pcd")
        shift = np.round(points.mean(axis=0), 2) if np.abs(points.astype("<f4") - points).max() > 1e-6 else np.zeros(3)
        arrays = {"POSITION": (points - shift).astype("<f4")}
        if np.abs(arrays["POSITION"] + shift - points).max() > 1e-4:
            draft.lost.append("the precision of coordinates beyond 32 bits")
        arrays |= _vertex_arrays(draft)
        tree, binary = _tree(arrays, shift), b"".join(values.tobytes() for values in arrays.values())
        note = draft.note(Gltf.frame)
        if note:
            tree["asset"]["extras"] = {"frame": note}
        if draft.suffix == ".gltf":
            tree["buffers"][0]["uri"] = f"data:application/octet-stream;base64,{base64.b64encode(binary).decode()}"
            return json.dumps(tree).encode()
        text = json.dumps(tree).encode()
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(binary), len(text), b"JSON")
        return b"".join([head, text, struct.pack("<I4s", len(binary), b"BIN"), binary])


class _Asset:
    """The JSON tree and the buffers of a file."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.folder, self.buffers = path.parent, dict[int, bytes]()
        if content.startswith(b"glTF"):
            version, size, length = struct.unpack_from("<III", content, 4)
            if version != 2:
                raise FocuskitError(f"is glTF version {version}, expected 2")
            check_complete(len(content), size, "bytes")
            if size > 28 + length:
                self.buffers[0] = content[28 + length : size]
            content = content[20 : 20 + length].rstrip(b"\0")
        self.tree = json.loads(decode_text(content, "its description"))
        for name in self.tree.get("extensionsRequired", []):
            if name.endswith(("draco_mesh_compression", "meshopt_compression")):
                raise FocuskitError(f"is compressed by {name}, which is not supported; export it without compression")

    def primitives(self) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """Each primitive of the default scene, with its `(4, 4)` transform."""
        nodes = self.tree.get("nodes") or [{"mesh": at} for at in range(len(self.tree.get("meshes", [])))]
        children = {child for node in nodes for child in node.get("children", [])}
        roots = [at for at in range(len(nodes)) if at not in children]
        if self.tree.get("scenes") and self.tree.get("nodes"):
            roots = self.tree["scenes"][self.tree.get("scene", 0)].get("nodes", [])
        waiting, seen = [(at, np.eye(4)) for at in reversed(roots)], 0
        while waiting:
            at, above = waiting.pop()
            node, seen = nodes[at], seen + 1
            if seen > min(100 * len(nodes), _MOST_NODES):
                raise FocuskitError("its nodes do not form a tree")
            transform = above @ _transform(node)
            waiting += [(child, transform) for child in reversed(node.get("children", []))]
            for primitive in self.tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
                if "POSITION" in primitive["attributes"]:
                    yield from ((primitive, transform @ instance) for instance in self._instances(node))

    def _instances(self, node: dict[str, Any]) -> list[np.ndarray]:
        given = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        parts = {name.lower(): self.array(index) for name, index in given.items()}
        rows = zip(*parts.values(), strict=True)
        return [_transform(dict(zip(parts, row, strict=True))) for row in rows] or [np.eye(4)]

    def array(self, index: int, scaled: bool = True) -> np.ndarray:
        """The values `(N, width)` of an accessor. With `scaled`, normalised integers become shares of 1."""
        accessor = self.tree["accessors"][index]
        count, width, kind = accessor["count"], _WIDTHS[accessor["type"]], accessor["componentType"]
        check_count(count)
        if "bufferView" in accessor:
            values = self._view(accessor, count, width, kind)
        else:
            values = np.zeros((count, width), _TYPES[kind])
        if "sparse" in accessor:
            sparse, values = accessor["sparse"], values.copy()
            rows = self._view(sparse["indices"], sparse["count"], 1, sparse["indices"]["componentType"])
            values[rows[:, 0]] = self._view(sparse["values"], sparse["count"], width, kind)
        if scaled and accessor.get("normalized"):
            return (values / np.iinfo(values.dtype).max).clip(min=-1)
        return values

    def _view(self, place: dict[str, Any], count: int, width: int, kind: int) -> np.ndarray:
        view, dtype = self.tree["bufferViews"][place["bufferView"]], np.dtype(_TYPES[kind])
        buffer, start = self._buffer(view["buffer"]), view.get("byteOffset", 0) + place.get("byteOffset", 0)
        stride = abs(view.get("byteStride") or width * dtype.itemsize)
        check_complete(len(buffer), start + (count - 1) * stride + width * dtype.itemsize, "bytes of a buffer")
        return np.ndarray((count, width), dtype, buffer, start, (stride, dtype.itemsize))

    def _buffer(self, index: int) -> bytes:
        """Only a file in the asset's own folder, or below it, is opened."""
        if index not in self.buffers:
            address = self.tree["buffers"][index]["uri"]
            if address.startswith("data:"):
                self.buffers[index] = base64.b64decode(address.partition(",")[2])
            else:
                name = Path(unquote(address))
                if name.is_absolute() or ".." in name.parts or not (self.folder / name).is_file():
                    raise FocuskitError(f"needs the file {address[:80]!r}, which must lie in its folder")
                check_size((self.folder / name).stat().st_size)
                self.buffers[index] = (self.folder / name).read_bytes()
        return self.buffers[index]


def _transform(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    x, y, z, w = node.get("rotation", [0, 0, 0, 1])
    transform = np.eye(4)
    transform[:3, :3] = rotation_of([w, x, y, z]) * node.get("scale", 1)
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _triangles(rows: np.ndarray, mode: int) -> np.ndarray:
    if mode == _STRIP:
        return strip_triangles(rows)
    return fan(rows[None]) if mode == _FAN else rows[: len(rows) // 3 * 3].reshape(-1, 3)


def _attributes(asset: _Asset, primitive: dict[str, Any], transform: np.ndarray) -> Columns:
    columns: Columns = {}
    for name, index in primitive["attributes"].items():
        if name == "COLOR_0":
            values = asset.array(index, scaled=False)
            columns |= dict(zip((*COLOURS, "alpha"), values.T, strict=False))
        elif name == "NORMAL":
            normals = asset.array(index) @ np.linalg.pinv(transform[:3, :3])
            normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-30)
            columns |= dict(zip(NORMALS, normals.T, strict=True))
        elif name != "POSITION":
            columns |= records.flat({name.lower().removeprefix("_"): asset.array(index)})
    return columns


def _vertex_arrays(draft: Draft) -> dict[str, np.ndarray]:
    """Every attribute as `(N, width)` values whose rows fill whole words of four bytes."""
    arrays, coloured = {}, draft.colours(8)
    columns = {name: values for name, values in draft.columns.items() if name not in AXES}
    if coloured:
        channels = [columns.pop(name) for name in COLOURS]
        has_alpha = "alpha" in columns and columns["alpha"].dtype == np.uint8
        alpha = columns.pop("alpha") if has_alpha else np.full_like(channels[0], 255)
        arrays["COLOR_0"] = np.stack([*channels, alpha], axis=1)
    if all(name in columns for name in NORMALS):
        arrays["NORMAL"] = np.stack([columns.pop(name) for name in NORMALS], axis=1).astype("<f4")
    for name, values in columns.items():
        arrays[f"_{name.upper()}"] = values.astype("<f4")[:, None]
        if not np.array_equal(values.astype("<f4"), values, equal_nan=True):
            draft.lost.append(f"the precision of {name} beyond 32 bits")
    return arrays


def _tree(arrays: dict[str, np.ndarray], shift: np.ndarray) -> dict[str, Any]:
    views, accessors, size = [], list[dict[str, Any]](), 0
    for at, values in enumerate(arrays.values()):
        views.append({"buffer": 0, "byteOffset": size, "byteLength": values.nbytes})
        kind = {"componentType": 5121, "normalized": True} if values.dtype == np.uint8 else {"componentType": 5126}
        accessors.append({"bufferView": at, "count": len(values), "type": list(_WIDTHS)[values.shape[1] - 1]} | kind)
        size += values.nbytes
    accessors[0] |= {"min": arrays["POSITION"].min(axis=0).tolist(), "max": arrays["POSITION"].max(axis=0).tolist()}
    primitive = {"mode": _POINTS, "attributes": {name: at for at, name in enumerate(arrays)}}
    return {
        "asset": {"version": "2.0", "generator": "focuskit"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "translation": shift.tolist()}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": size}],
    }
