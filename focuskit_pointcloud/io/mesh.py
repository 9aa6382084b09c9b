"""OFF, OBJ and STL meshes, read as samples of their surface.

trimesh is not used, since it fills the gaps of concave faces and takes a truncated file for a smaller mesh.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.files import encoding_of
from focuskit_pointcloud.io import lines
from focuskit_pointcloud.io.attributes import unnamed
from focuskit_pointcloud.io.scan import Columns, Scan, check_complete, check_count
from focuskit_pointcloud.io.surface import SAMPLES, surface_samples, triangulate


class _Polygons(NamedTuple):
    """Vertices with whatever follows their coordinates `(N, 3+)`, the size of each face, and all their corners."""

    vertices: np.ndarray
    sizes: np.ndarray
    corners: np.ndarray


class Mesh(Scan):
    """`points` are `SAMPLES` points, the same on every read, or the vertices of a file without faces."""

    writable = False

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self.usual_up = None if self.suffix == ".obj" else "z"
        self.vertices, sizes, corners = {".off": _read_off, ".obj": _read_obj, ".stl": _read_stl}[self.suffix](content)
        self.points = np.ascontiguousarray(self.vertices[:, :3])
        triangles = triangulate(self.points, sizes, corners)
        self.sampled = bool(len(triangles))
        if self.sampled:
            self.points = surface_samples(self.points, triangles, SAMPLES, np.random.default_rng(0))[0]

    def columns(self) -> Columns:
        return super().columns() | ({} if self.sampled else unnamed(list(self.vertices.T[3:])))

    def extras(self) -> list[str]:
        return ["the mesh itself"] if self.sampled else []


def _text(content: bytes) -> str:
    """The text without its comments, and with one kind of line end."""
    return re.sub("#.*", "", lines.Lines(content).text.replace("\r\n", "\n").replace("\r", "\n"))


def _vertices(rows: list[str]) -> np.ndarray:
    """Every number of the rows if they are equally long, and else the first three."""
    check_count(len(rows))
    with suppress(ValueError):
        vertices = lines.table(rows)
        if vertices.shape[1] >= 3 and len(vertices) == len(rows):
            return vertices
    if any(len(row.split()) < 3 for row in rows):
        raise FocuskitError("truncated, with a vertex of fewer than three numbers")
    return lines.table(rows, 3)


def _read_off(content: bytes) -> _Polygons:
    if re.match(rb"\w*OFF[ \t]+BINARY", content[:100]):
        raise FocuskitError("is binary OFF, which is not supported; save it as text")
    text = _text(content)
    # The keyword is optional, and ModelNet glues the counts to it.
    keyword = re.match(r"\s*(?:(?:ST)?[CN]{0,2}(4?)(n?)OFF|(?=\d+[ \t]+\d+[ \t]+\d+\s))", text)
    if not keyword:
        raise FocuskitError("not an OFF file, since it does not start with 'OFF'")
    text = text[keyword.end() :]
    if keyword[2]:
        dimensions, text = text.split(maxsplit=1)
        if dimensions != "3":
            raise FocuskitError(f"has points of {dimensions} dimensions, expected 3")
    counts, *rows = (line for line in text.split("\n") if line.strip())
    vertex_count, face_count = map(int, counts.split()[:2])
    check_count(vertex_count)
    check_complete(len(rows), vertex_count + face_count, "rows")
    vertices = _vertices(rows[:vertex_count])
    if keyword[1]:
        vertices = vertices[:, :3] / vertices[:, 3:4]
    sizes, corners = [], []
    for row in rows[vertex_count : vertex_count + face_count]:
        size, *rest = row.split()
        sizes.append(int(size))
        corners += rest[: sizes[-1]]  # a colour may follow
    check_complete(len(corners), sum(sizes), "corners of faces")
    return _Polygons(vertices, np.array(sizes, int), np.array(corners, int))


def _read_obj(content: bytes) -> _Polygons:
    """Geometry alone is read, so that no other file is opened."""
    text = re.sub(r"\\[ \t]*\n", " ", _text(content))
    statements = re.findall(r"^[ \t]*(v|fo?|surf)[ \t]+(.*)", text, re.MULTILINE)
    kinds = np.array([kind for kind, _ in statements], str)
    faces = [rest for kind, rest in statements if kind.startswith("f")]
    if "surf" in kinds and not faces:
        raise FocuskitError("holds free-form surfaces, whose vertices do not lie on them; export it as polygons")
    sizes = np.array([len(face.split()) for face in faces], int)
    if len(sizes) and sizes[-1] < 3 and not text.endswith("\n"):
        raise FocuskitError("truncated, with a face of fewer than three corners")
    corners = np.array(re.sub(r"/\S*", "", " ".join(faces)).split(), int)
    # A negative number counts back from the last vertex above its face.
    above = np.cumsum(kinds == "v")[np.char.startswith(kinds, "f")]
    corners = np.where(corners < 0, corners + np.repeat(above, sizes), corners - 1)
    return _Polygons(_vertices([rest for kind, rest in statements if kind == "v"]), sizes, corners)


def _read_stl(content: bytes) -> _Polygons:
    """The length tells binary from text, since binary files may start with `solid` too."""
    declared = int.from_bytes(content[80:84], "little")
    if len(content) >= 84 + 50 * declared and declared:
        check_count(declared)
        facet = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])
        vertices = np.frombuffer(content, facet, declared, 84)["corners"].reshape(-1, 3).astype(np.float64)
    else:
        text = content.decode(encoding_of(content), "replace").lower()
        if "endsolid" not in text[-1024:].replace("end solid", "endsolid"):
            raise FocuskitError("truncated or not an STL file, since it is shorter than its header says")
        vertices = _vertices(re.findall(r"\svertex\s+([-+.\d]\S*[ \t]+\S+[ \t]+\S+)", text))
        check_complete(len(vertices), 3 * text.count("endloop"), "corners of faces")
    return _Polygons(vertices, np.full(len(vertices) // 3, 3), np.arange(len(vertices)))
