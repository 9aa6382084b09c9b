"""PLY, kept as its header and its elements, so that every property, comment and face survives a rewrite."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import lines, ply_references, records, splats
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame
from focuskit_pointcloud.io.ply_elements import Element, Property
from focuskit_pointcloud.io.scan import MARK, Columns, Rewritten, Scan, check_count
from focuskit_pointcloud.io.surface import strip_triangles, surface_samples, triangulate

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8"}
_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}


class Ply(Scan):
    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self.text = None
        if content.startswith((b"\xff\xfe", b"\xfe\xff")):
            self.text = lines.Lines(content)
            content = self.text.text.encode()
        body = self._read_header(content)
        if "vertex" not in self.elements:
            raise FocuskitError("has no vertex element")
        check_count(self.elements["vertex"].count)
        if self.encoding == "ascii":
            self._read_text(bytes(body).decode("ascii", "replace").rstrip("\0\x1a"))
        else:
            for element in self.elements.values():
                body = body[element.unpack(body) :]
            self.surplus = len(body) > 2
        self.vertices = self.elements["vertex"].scalars()
        self.packed = "packed_position" in self.vertices and "chunk" in self.elements
        if self.packed:
            harmonics = self.elements["sh"].scalars() if "sh" in self.elements else {}
            self.vertices = splats.unpack(self.vertices, self.elements["chunk"].scalars(), harmonics)
        self.points = records.coordinates(self.columns())
        self.frame = self.frame.or_noted("".join(self.header))

    def _read_header(self, content: bytes) -> memoryview:
        """Declare the elements, and return the body."""
        start = re.match(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r*\n|\r)", content, re.IGNORECASE)
        if not start:
            raise FocuskitError("not a PLY file, since it does not start with 'ply'")
        self.line_end = start[1].decode()
        # A binary body may itself start with a line feed.
        end = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + (b"\r" if start[1] == b"\r" else rb"(\r*\n|\r|\Z)"), content)
        if not end:
            raise FocuskitError("truncated, within its header")
        self.header = lines.split(content[: end.end()].decode("utf-8", "surrogateescape"))
        self.elements: dict[str, Element] = {}
        self.encoding = ""
        for line in self.header:
            self._declare(line.split())
        return memoryview(content)[end.end() :]

    def _declare(self, words: list[str]) -> None:
        match words:
            case ["format", encoding, *_]:
                self.encoding = encoding.lower()
            case ["element", name, count, *_]:
                if name in self.elements or int(count) < 0:
                    raise FocuskitError(f"declares the element {name} twice, or with a negative count")
                self.elements[name] = Element(name, int(count))
            case ["property", "list", length, kind, *name]:
                self._add(" ".join(name), Property(self._type(kind), self._type(length)))
            case ["property", kind, *name]:
                self._add(" ".join(name), Property(self._type(kind)))

    def _add(self, name: str, kind: Property) -> None:
        properties = [*self.elements.values()][-1].properties
        while name in properties:  # PCL names all its padding `_`
            name += "_"
        properties[name] = kind

    def _type(self, name: str) -> np.dtype:
        if self.encoding not in _ORDERS:
            raise FocuskitError(f"has the format {self.encoding!r}, expected one of {', '.join(_ORDERS)}")
        if name not in _TYPES and not re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)", name):
            raise FocuskitError(f"has a property of the unknown type {name!r}")
        return np.dtype(_TYPES.get(name, name)).newbyteorder("<" if _ORDERS[self.encoding] == "<" else ">")

    def _read_text(self, body: str) -> None:
        rows = [line for line in lines.split(body) if not line.isspace()]
        if rows and rows[-1][-1] not in "\r\n":
            rows[-1] += self.line_end
        elements = [element for element in self.elements.values() if element.properties]
        declared = sum(element.count for element in elements)
        if len(rows) >= declared and self._read_rows(elements, rows):
            self.surplus = len(rows) > declared
            return
        # The specification lets any white space part the numbers, so a row need not be a line.
        numbers = _numbers(rows)
        for element in elements:
            element.lines = None
            numbers = numbers[element.read_numbers(numbers) :]
        if len(numbers):
            raise FocuskitError("its rows hold more numbers than its header declares")

    def _read_rows(self, elements: list[Element], rows: list[str]) -> bool:
        """Read a body of one row a line. Returns whether it is one."""
        at = 0
        for element in elements:
            element.lines, at = rows[at : at + element.count], at + element.count
            numbers = _numbers(element.lines)
            try:
                if element.read_numbers(numbers) < len(numbers):
                    return False
            except FocuskitError:
                return False
        return True

    def columns(self) -> Columns:
        return records.axes_first(self.vertices)

    def extras(self) -> list[str]:
        held = ("vertex", "chunk", "sh") if self.packed else ("vertex",)
        extras = [f"{name} elements" for name, element in self.elements.items() if name not in held and element.count]
        extras += [f"the list {name} of each point" for name in self.elements["vertex"].lengths]
        if any(re.match(r"comment\s+(?!focuskit )\S|obj_info", line) for line in self.header):
            extras.append("the comments of the header")
        return extras

    def has_faces(self) -> bool:
        return bool(self._faces())

    def _faces(self) -> list[tuple[Element, str]]:
        """The elements that hold polygons or strips, each with the property of their corners."""
        return [
            (element, key)
            for element in self.elements.values()
            for key, lengths in element.lengths.items()
            if (element.name == "face" or ply_references.is_strip(element)) and lengths.max(initial=0) > 2
            if ply_references.target(element, key, self.elements) == "vertex"
        ]

    def _is_coarse(self, count: int) -> bool:
        """Whether this is a mesh with fewer than `count` different vertices."""
        if not self.has_faces() or not self.valid.all() or len(np.unique(self.points[: 20 * count, 0])) >= count:
            return False
        return len(super().sample(count, np.random.default_rng(0))[1]) < count

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A mesh with too few vertices gives surface samples, each standing for its nearest vertex."""
        if not self._is_coarse(count):
            return super().sample(count, rng)
        triangles = [
            strip_triangles(ply_references.strips(element, key))
            if ply_references.is_strip(element)
            else triangulate(self.points, element.lengths[key], element.values[key].astype(np.int64))
            for element, key in self._faces()
        ]
        return surface_samples(self.points, np.concatenate(triangles), count, rng)

    def notes(self, count: int) -> list[str]:
        if self._is_coarse(count):
            return ["faces were sampled, each sample under its nearest vertex's number"]
        return super().notes(count)

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        if self.packed and marks is None:  # a splat's chunk goes by its row, so packing again would move the splats
            comments = [line.strip() for line in self.header if line.startswith("comment")]
            kept = {name: values[keep] for name, values in self.vertices.items()}
            return _new(kept, comments), ["the compression of the splats"]
        elements = ply_references.without_vertices(self.elements, keep)
        if marks is not None:
            elements["vertex"] = _marked(elements["vertex"], marks)
        header = "".join(self._header(elements))
        if self.encoding == "ascii":
            text = [header, *(element.text(self.line_end) for element in elements.values())]
            content = self.text.encode(text) if self.text else "".join(text).encode("utf-8", "surrogateescape")
        else:
            content = b"".join(
                [header.encode("utf-8", "surrogateescape"), *(part.pack() for part in elements.values())]
            )
        return content, []

    def _header(self, elements: dict[str, Element]) -> list[str]:
        """The header as it was, with the new counts and the property of the marks."""
        header, name, last = [], "", 0
        for line in self.header:
            words = line.split()
            if words[:1] == ["element"]:
                name = words[1]
                line = re.sub(r"(?<=\s)\d+(?=\s)", str(elements[name].count), line, count=1)
            header.append(line)
            if words[:1] == ["property"] and name == "vertex":
                last = len(header)
        if MARK in elements["vertex"].properties and MARK not in self.elements["vertex"].properties:
            header.insert(last, f"property uchar {MARK}{self.line_end}")
        return header

    @staticmethod
    def create(draft: Draft) -> bytes:
        draft.numeric(rename=draft.converted)
        if draft.converted:
            draft.colours(8)
        note = draft.note(Frame())
        return _new(draft.columns, [f"comment {note}"] if note else [])


def _numbers(rows: list[str]) -> np.ndarray:
    """All numbers in the lines, one after another."""
    with suppress(ValueError):
        return np.loadtxt(rows, ndmin=2, comments=None).ravel() if rows else np.empty(0)
    return np.array(lines.standard_numbers(" ".join(rows)).split(), np.float64)


def _marked(vertices: Element, marks: np.ndarray) -> Element:
    rows = None
    if vertices.lines is not None and MARK not in vertices.properties:
        rows = [lines.with_cell(line, " ", mark) for line, mark in zip(vertices.lines, marks.tolist(), strict=True)]
    properties = vertices.properties | {MARK: vertices.properties.get(MARK, Property(np.dtype("u1")))}
    return replace(vertices, properties=properties, values=vertices.values | {MARK: marks}, lines=rows)


def _new(columns: Columns, comments: list[str]) -> bytes:
    names = {code: name for name, code in _TYPES.items()}
    header = ["ply", "format binary_little_endian 1.0", *comments, f"element vertex {len(columns['x'])}"]
    header += [f"property {names[values.dtype.str[1:]]} {name}" for name, values in columns.items()]
    return "\n".join([*header, "end_header\n"]).encode("utf-8", "surrogateescape") + records.join(columns).tobytes()
