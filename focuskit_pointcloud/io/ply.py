"""PLY, kept as records so that every property, comment and face survives a rewrite."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import records
from focuskit_pointcloud.io.scan import MARK, Columns, Scan, check_complete, check_count

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8"}
_ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNERS = ("vertex_indices ", "vertex_index ", "vertex1", "vertex2")


@dataclass
class _Element:
    """Rows come in runs whose lists have equal lengths. List `a` is the fields `a`, `a 0`, `a 1`..."""

    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)
    runs: list[np.ndarray] = field(default_factory=list)


class Ply(Scan):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.comments: list[bytes] = []
        self.elements: dict[str, _Element] = {}
        with path.open("rb") as file:
            if file.readline(16).decode("utf-8-sig", "replace").strip().lower() != "ply":
                raise FocuskitError("not a PLY file, since it does not start with 'ply'")
            while (line := file.readline().strip()) != b"end_header":
                if not file.peek(1):
                    raise FocuskitError("truncated, within its header")
                self._declare(line)
            if "vertex" not in self.elements:
                raise FocuskitError("has no vertex element")
            check_count(self.elements["vertex"].count)
            (self._read_text if self.encoding == "ascii" else self._read_binary)(file.read())
        runs = self.elements["vertex"].runs
        if len(runs) > 1:
            raise FocuskitError("its vertices hold lists of varying length, which are not supported")
        self.points = records.coordinates(self.columns()) if runs else np.empty((0, 3))

    def _declare(self, line: bytes) -> None:
        match line.decode("utf-8", "replace").split():
            case ["format", encoding, *_]:
                self.encoding = encoding
            case ["element", name, count]:
                self.elements[name] = _Element(name, int(count))
            case ["property", *words]:
                [*self.elements.values()][-1].properties.append(words)
            case [_, *_]:
                self.comments.append(line)

    def _layout(self, element: _Element, row: list[bytes] | memoryview) -> tuple[np.dtype, list[str]]:
        """The record type of the row that starts here, and the fields that give its lists' lengths."""
        fields: list[tuple[str, np.dtype]] = []
        lengths = []
        for *kinds, name in element.properties:
            types = [np.dtype(_TYPES.get(kind, kind)).newbyteorder(_ORDERS[self.encoding]) for kind in kinds[-2:]]
            length = 0
            if kinds[0] == "list":
                at = sum(dtype.itemsize for _, dtype in fields)
                length = int(row[len(fields)] if isinstance(row, list) else np.frombuffer(row, types[0], 1, at)[0])
                check_complete(min(len(row), 2**16), length, "list entries")
                lengths.append(name)
            fields += [(name, types[0]), *((f"{name} {slot}", types[-1]) for slot in range(length))]
        return np.dtype(fields), lengths

    def _read_text(self, body: bytes) -> None:
        lines, at = [line for line in body.splitlines() if line.strip()], 0
        for element in self.elements.values():
            rows, at = lines[at : at + element.count], at + element.count
            check_complete(len(rows), element.count, f"{element.name} rows")
            ragged = any(words[0] == "list" for words in element.properties)
            for _, group in groupby(rows, lambda row: len(row.split())) if ragged else groupby(rows, bool):
                run = list(group)
                element.runs.append(records.parse(run, self._layout(element, run[0].split())[0]))

    def _read_binary(self, body: bytes) -> None:
        rest = memoryview(body)
        for element in self.elements.values():
            done, window = 0, element.count
            while done < element.count and element.properties:
                dtype, lengths = self._layout(element, rest) if len(rest) else (np.dtype("u1"), [])
                run = np.frombuffer(rest, dtype, min(window, element.count - done, len(rest) // dtype.itemsize))
                if not len(run):
                    check_complete(done, element.count, f"{element.name} rows")
                for name in lengths:
                    run = run[: (run[name] != run[name][0]).argmax() or len(run)]
                element.runs.append(run)
                done, window, rest = done + len(run), 64 + 2 * len(run), rest[run.nbytes :]

    def columns(self) -> Columns:
        return records.split(self.elements["vertex"].runs[0])

    def extras(self) -> list[str]:
        return [f"{name} elements" for name, element in self.elements.items() if name != "vertex" and element.count]

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A mesh with too few vertices gives surface samples, each standing for its nearest vertex."""
        if not (polygons := self._coarse_faces(count)):
            return super().sample(count, rng)
        from focuskit_pointcloud.io.mesh import fan, surface_samples

        faces = np.concatenate([fan(np.stack([run[name] for name in _corner_fields(run)], 1)) for run in polygons])
        return surface_samples(self.points, faces, count, rng)

    def notes(self, count: int) -> list[str]:
        return ["faces were sampled, each sample under its nearest vertex's number"] * bool(self._coarse_faces(count))

    def _coarse_faces(self, count: int) -> list[np.ndarray]:
        runs = self.elements["face"].runs if "face" in self.elements else []
        return [run for run in runs if len(_corner_fields(run)) > 2 and len(self.points) < count and self.valid.all()]

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        elements = []
        for element in self.elements.values():
            properties = element.properties
            if element.name == "vertex":
                runs = [records.marked(element.runs[0], marks)[keep]]
                if marks is not None and all(words[-1] != MARK for words in properties):
                    properties = [*properties, ["uchar", MARK]]
            else:
                renumbered = keep.cumsum() - 1
                runs = [_without_lost_corners(run, keep, renumbered) for run in element.runs]
            elements.append(_Element(element.name, sum(map(len, runs)), properties, runs))
        _save(path, self.encoding, self.comments, elements)

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        columns, names = records.numeric(columns, ".ply"), {code: name for name, code in _TYPES.items()}
        properties = [[names[values.dtype.str[1:]], name] for name, values in columns.items()]
        vertices = records.join(columns)
        _save(path, "binary_little_endian", [], [_Element("vertex", len(vertices), properties, [vertices])])


def _corner_fields(run: np.ndarray) -> list[str]:
    return [name for name in run.dtype.names or () if name.startswith(_CORNERS)]


def _without_lost_corners(run: np.ndarray, keep: np.ndarray, renumbered: np.ndarray) -> np.ndarray:
    """The faces or edges whose vertices are all kept, under the vertices' new numbers."""
    for name in _corner_fields(run):
        if ((run[name] < 0) | (run[name] >= len(keep))).any():
            raise FocuskitError("a face names a vertex that the file does not have")
        run = run[keep[run[name]]]
        run[name] = renumbered[run[name]]
    return run


def _save(path: Path, encoding: str, comments: list[bytes], elements: list[_Element]) -> None:
    header = [b"ply", f"format {encoding} 1.0".encode(), *comments]
    for element in elements:
        header.append(f"element {element.name} {element.count}".encode())
        header += [" ".join(["property", *words]).encode() for words in element.properties]
    with path.open("wb") as file:
        file.write(b"\n".join([*header, b"end_header\n"]))
        for run in (run for element in elements for run in element.runs):
            if encoding == "ascii":
                records.print_to(file, run)
            else:
                file.write(run.tobytes())
