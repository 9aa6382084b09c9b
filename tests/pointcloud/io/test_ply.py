import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

PLY = "ply\nformat {} 1.0\ncomment EPSG:25832\nelement vertex {}\n" + "".join(f"property float {a}\n" for a in "xyz")
FACES = "element face 3\nproperty list uchar int vertex_indices\nend_header\n"
SIX = "".join(f"{at} {at % 2} 0.50\n" for at in range(6))


def test_ply_mesh_of_mixed_polygons_is_renumbered_in_both_encodings(cleaned, file):
    vertices, faces = np.arange(18.0).reshape(6, 3) ** 2, [[0, 1, 2], [1, 2, 3, 4], [3, 4, 5]]
    rows = [*vertices.tolist(), *([len(face), *face] for face in faces)]
    text = file("a.ply", PLY.format("ascii", 6) + FACES + "".join(" ".join(map(str, row)) + "\n" for row in rows))
    out = cleaned(text, [1, 0, 0, 0, 0, 0]).read_text()
    assert out.endswith("4 0 1 2 3\n3 2 3 4\n") and "comment EPSG:25832" in out and "element face 2" in out
    packed = vertices.astype(">f4").tobytes() + b"".join(struct.pack(f">B{len(f)}i", len(f), *f) for f in faces)
    binary = file("b.ply", (PLY.format("binary_big_endian", 6) + FACES).encode() + packed)
    assert cleaned(binary, [1, 0, 0, 0, 0, 0]).read_bytes().endswith(struct.pack(">B4iB3i", 4, 0, 1, 2, 3, 3, 2, 3, 4))


def test_coarse_ply_mesh_is_sampled_on_its_faces(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.ply")
    scan = io.read(tmp_path / "box.ply")
    points, rows = scan.sample(200, np.random.default_rng(0))
    assert len(np.unique(points, axis=0)) == 200 and np.allclose(np.abs(points).max(axis=1), 0.5)
    assert np.linalg.norm(points - scan.points[rows], axis=1).max() < 0.71


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end_and_header_text_survive(cleaned, file, end):
    header = (PLY.format("binary_little_endian", "{}") + "comment caf\xe9\nend_header\n").replace("\n", end)
    body = b"\n\0\x80?" + np.arange(8, dtype="<f4").tobytes()
    out = cleaned(file("a.ply", header.format(3).encode("latin-1") + body), [0, 1, 0])
    assert out.read_bytes() == header.format(2).encode("latin-1") + body[:12] + body[24:]


def test_text_rows_are_copied_and_may_run_over_lines(cleaned, file):
    header = PLY.format("ascii", 6) + "end_header\n"
    assert cleaned(file("a.ply", header + SIX), [1, 0, 0, 0, 0, 0]).read_text().endswith(SIX[9:])
    assert io.read(file("b.ply", header + SIX.replace("\n", " "))).points[:, 0].tolist() == [0, 1, 2, 3, 4, 5]
    with pytest.raises(FocuskitError, match="more numbers"):
        io.read(file("c.ply", header + SIX.replace("\n", " 7\n")))


@given(st.lists(st.lists(st.integers(0, 99), max_size=4), min_size=2, max_size=9), st.sampled_from("<>"))
def test_lists_on_vertices_stay_with_their_points(tmp_path_factory, lists, order):
    folder, encoding = tmp_path_factory.mktemp("lists"), "binary_big_endian" if order == ">" else "binary_little_endian"
    rows = [struct.pack(f"{order}3fH{len(seen)}ib", at, 1, 2, len(seen), *seen, -at) for at, seen in enumerate(lists)]
    header = PLY.format(encoding, len(rows)) + "property list ushort int seen\nproperty char k\nend_header\n"
    (folder / "a.ply").write_bytes(header.encode() + b"".join(rows))
    scan = io.read(folder / "a.ply")
    assert scan.columns()["k"].tolist() == [-at for at in range(len(rows))]
    io.write_cleaned(scan, folder / "b.ply", np.arange(len(rows)) == 0)
    assert (folder / "b.ply").read_bytes().endswith(b"end_header\n" + b"".join(rows[1:]))


def facing(strip):
    """The triangles of a strip, each from its lowest corner and in its own sense of turning."""
    triangles = [
        (a, c, b) if at % 2 else (a, b, c)
        for at, (a, b, c) in enumerate(zip(strip, strip[1:], strip[2:], strict=False))
    ]
    return {min(t[at:] + t[:at] for at in range(3)) for t in triangles if len(set(t)) == 3}


@pytest.mark.parametrize("removed", [0, 1, 2, 3, 4, 69_999])
def test_long_strips_are_split_and_face_the_same_way(cleaned, file, removed):
    strips, points = [list(range(69_997)), [69_997, 69_998, 69_999]], np.arange(210_000, dtype="<f4")
    entries = np.array([70_002, *strips[0], -1, *strips[1], -1], "<i4")
    header = PLY.format("binary_little_endian", 70_000) + "element tristrips 1\nproperty list int int vertex_indices\n"
    path = file("a.ply", f"{header}end_header\n".encode() + points.tobytes() + entries.tobytes())
    new = io.read(cleaned(path, np.arange(70_000) == removed)).elements["tristrips"].values["vertex_indices"]
    old_numbers = np.where(new >= removed, new + 1, new)
    parts = [part[part >= 0][:12].tolist() for part in np.split(old_numbers, np.flatnonzero(new < 0))]
    expected = {t for t in facing(strips[0][:9]) | facing(strips[1]) if removed not in t}
    assert {t for part in parts for t in facing(part) if not 9 <= max(t) < 69_997} == expected


def test_grids_edges_and_references_to_faces_stay_right(cleaned, file):
    header = PLY.format("ascii", 6) + "element range_grid 3\nproperty list uchar int vertex_indices\n"
    header += "element edge 2\nproperty int vertex1\nproperty int vertex2\n"
    header += "element patch 1\nproperty list uchar int face_indices\n" + FACES
    body = "1 0\n0\n1 5\n0 1\n4 5\n2 0 2\n3 0 1 2\n3 1 2 3\n3 3 4 5\n"
    out = cleaned(file("a.ply", header + SIX + body), [1, 0, 0, 0, 0, 0]).read_text()
    assert out.endswith("0.50\n0\n0\n1 4\n3 4\n1 1\n3 0 1 2\n3 2 3 4\n")


def test_a_coarse_mesh_of_strips_is_sampled(file):
    header = PLY.format("ascii", 6) + "element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    points, _ = io.read(file("a.ply", header + SIX + "7 0 1 2 -1 3 4 5\n")).sample(500, np.random.default_rng(0))
    assert len(points) == 500 and not ((points[:, 0] > 2) & (points[:, 0] < 3)).any()


def test_packed_splats_are_unpacked_by_their_chunks(file, tmp_path):
    header = "ply\nformat binary_little_endian 1.0\nelement chunk 2\n"
    header += "".join(f"property float {e}_{s}{a}\n" for s in ("", "scale_") for e in ("min", "max") for a in "xyz")
    header += "element vertex 257\n"
    header += "".join(f"property uint packed_{name}\n" for name in ("position", "rotation", "scale", "color"))
    chunks = np.array([[0, 0, 0, 1, 1, 1] * 2, [5, 5, 5, 6, 7, 8, -3, -3, -3, -2, -2, -2]], "<f4")
    words = np.tile(np.array([2047 << 21 | 2047, 2 << 30 | 511 << 20 | 511 << 10 | 511, 0, 0xFF000080], "<u4"), 257)
    scan = io.read(file("a.ply", f"{header}end_header\n".encode() + chunks.tobytes() + words.tobytes()))
    assert io.write_cleaned(scan, tmp_path / "b.ply", np.arange(257) == 0) == ["the compression of the splats"]
    last = {name: values[-1] for name, values in io.read(tmp_path / "b.ply").columns().items()}
    expected = {"x": 6, "y": 5, "z": 8, "scale_0": -3, "rot_2": 1, "rot_0": 0, "f_dc_0": 1.772, "opacity": 0.008}
    assert {name: last[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_a_callers_own_attributes_stay_as_they_are(tmp_path):
    io.write(tmp_path / "a.ply", np.eye(3), dict.fromkeys("rgb", np.array([0.1, 0.2, 0.3])))
    assert io.read(tmp_path / "a.ply").columns()["g"].tolist() == [0.1, 0.2, 0.3]


def test_texture_rows_go_with_their_faces(cleaned, file):
    header = PLY.format("ascii", 6) + "element multi_texture_face 3\nproperty int tx\n" + FACES
    path = file("a.ply", header + SIX + "7\n8\n9\n3 0 1 2\n3 1 2 3\n3 3 4 5\n")
    assert cleaned(path, [1, 0, 0, 0, 0, 0]).read_text().endswith("0.50\n8\n9\n3 0 1 2\n3 2 3 4\n")
