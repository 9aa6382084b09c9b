import os
import struct
from pathlib import Path

import h5py
import laspy
import lzf
import numpy as np
import pytest
import trimesh

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

MAP = np.round(np.random.default_rng(0).random((40, 3)) * 50 + [665187, 5648349, 240], 3)
THIRD = np.arange(40) % 3 == 0
SUFFIXES = [".ply", ".pcd", ".las", ".laz", ".xyz", ".pts", ".csv", ".txt", ".npy", ".npz", ".h5"]
REAL = sorted(p for p in Path(os.environ.get("FOCUSKIT_TEST_DATA", "missing"), "files").glob("*") if p.suffix != ".md")
PCD = "VERSION 0.7\nFIELDS {}\nSIZE {}\nTYPE {}\nCOUNT {}\nWIDTH {}\nHEIGHT {}\nPOINTS {}\nDATA {}\n"
PLY = "ply\nformat {} 1.0\ncomment EPSG:25832\nelement vertex {}\n" + "".join(f"property float {a}\n" for a in "xyz")
FACES = "element face 3\nproperty list uchar int vertex_indices\nend_header\n"


@pytest.fixture
def file(tmp_path):
    def make(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return make


def cleaned(path, outliers, suffix=None, mark=False):
    out = path.with_name(f"out{suffix or path.suffix}")
    io.write_cleaned(io.read(path), out, np.array(outliers, bool), mark)
    return out


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_cleaning_and_marking_keep_map_coordinates_and_attributes(tmp_path, suffix):
    path = tmp_path / f"scan{suffix}"
    io.write(path, MAP, {"intensity": np.arange(40, dtype=np.uint16)[::-1]})
    before = io.read(path)
    np.testing.assert_allclose(before.points, MAP, rtol=0, atol=1e-8)
    after = io.read(cleaned(path, THIRD)).columns()
    assert list(after) == list(before.columns())
    for name, values in before.columns().items():
        np.testing.assert_array_equal(after[name], values[~THIRD])
    assert list(after.values())[3].tolist() == np.arange(40)[::-1][~THIRD].tolist()
    marked = io.read(cleaned(path, THIRD, mark=True))
    np.testing.assert_array_equal(marked.points, before.points)
    np.testing.assert_array_equal(list(marked.columns().values())[-1], THIRD)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".laz", ".csv", ".npz", ".h5"])
def test_marking_twice_replaces_the_marks(tmp_path, suffix):
    io.write(path := tmp_path / f"scan{suffix}", MAP)
    once = cleaned(path, THIRD, mark=True)
    names = list(io.read(once).columns())
    twice = io.read(cleaned(once, ~THIRD, mark=True)).columns()
    assert list(twice) == names
    np.testing.assert_array_equal(twice["outlier"], ~THIRD)


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_real_files_survive_a_rewrite(path, tmp_path):
    scan = io.read(path)
    outliers = np.arange(len(scan.points)) % 5 == 0
    out = tmp_path / f"out{path.suffix if scan.writable else '.ply'}"
    io.write_cleaned(scan, out, outliers)
    after = io.read(out)
    assert after.extras() == scan.extras() or not scan.writable
    columns = after.columns()
    for name, values in scan.columns().items():
        np.testing.assert_array_equal(columns[name][after.valid], values[scan.valid & ~outliers])


def test_las_keeps_its_crs_and_says_when_a_conversion_loses_it(tmp_path):
    data = laspy.create(point_format=6, file_version="1.4")

    data.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["ETRS89"]'))
    data.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 1, record_data=b"notes")])
    data.xyz = MAP
    data.write(path := tmp_path / "scan.las")
    after = laspy.read(cleaned(path, THIRD, ".laz"))
    assert after.header.are_points_compressed
    assert (after.vlrs[0].string, after.evlrs[0].record_data) == ('PROJCS["ETRS89"]', b"notes")
    np.testing.assert_array_equal(after.points.array, laspy.read(path).points.array[~THIRD])
    assert "CRS" in io.write_cleaned(io.read(path), tmp_path / "out.ply", THIRD)[0]


def test_ply_mesh_of_mixed_polygons_is_renumbered_in_both_encodings(file):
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


def test_organised_ascii_pcd_keeps_its_grid_and_packed_colour(file):
    header = PCD.format("x y z rgb", "4 4 4 4", "F F F F", "1 1 1 1", 2, 2, 4, "ascii")
    path = file("a.pcd", header + "5648349.895 0 0 2.3418052e-38\nnan nan nan 0\n1 1 1 0\n2 2 2 0\n")
    after = io.read(cleaned(path, [0, 0, 1, 0]))
    assert (after.meta.height, after.valid.tolist()) == (2, [True, False, False, True])
    assert (after.points[0, 0], after.columns()["red"][0]) == (5648349.895, 255)


def test_compressed_pcd_field_of_several_values_stays_with_its_point(file):
    raw = np.r_[np.zeros(120), np.arange(80)].astype("<f4").tobytes()
    packed = lzf.compress(raw)
    header = PCD.format("x y z h", "4 4 4 4", "F F F F", "1 1 1 2", 40, 1, 40, "binary_compressed")
    path = file("a.pcd", header.encode() + struct.pack("<II", len(packed), len(raw)) + packed)
    np.testing.assert_array_equal(io.read(cleaned(path, THIRD)).columns()["h__0001"], np.arange(1, 80, 2)[~THIRD])


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3\n4 5 6",
        "\ufeffSurvey 12\r\n\r\nX;Y;Z\r\n1,5;2;3\r\n;;\r\n4;5;6\r\n",
        '"id","Z (m)","note","Easting","Northing"\n1,3,"a, b",1.5,2\n2,6,,4,5\n',
        "//X Y Z R\n2\n1.5 2 3 9\n# pause\n4\t5  6 9\n",
        "P1,1.5,2,3\nP2,4,5,6\n",
        "1,5 2,0 3,0\n4,0 5,0 6,0\n",
    ],
)
def test_text_as_people_save_it(file, text):
    assert io.read(file("a.txt", text)).points.tolist() == [[1.5, 2, 3], [4, 5, 6]]


def test_text_rewrite_copies_lines_and_recounts_each_scan(file):
    path = file("a.pts", "2\r\n1.10 2 3 007\r\n4 5 6 1\r\n2\r\nnan 0 0 1\r\n7 8 9 1\r\n")
    assert cleaned(path, [0, 1, 0, 0]).read_bytes() == b"1\r\n1.10 2 3 007\r\n1\r\n7 8 9 1\r\n"


def test_a_spreadsheets_csv_stays_one(file):
    path = file("a.csv", "\ufeffx;y;z;Höhe\r\n1,5;2;3;4\r\n5;6;7;8\r\n")
    assert cleaned(path, [0, 1]).read_bytes().decode() == "\ufeffx;y;z;Höhe\r\n1,5;2;3;4\r\n"


def test_old_pcd_header_without_counts(file):
    text = "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nPOINTS 1\nDATA ascii\n1 2 3\n"
    assert io.read(file("a.pcd", text)).points.tolist() == [[1, 2, 3]]


def test_hdf5_keeps_groups_attributes_and_other_arrays(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as stored:
        stored["scan/xyz"], stored["scan/normals"], stored["pose"], stored["name"] = MAP, -MAP, np.eye(4), "yard"
        stored["scan"].attrs["crs"] = "EPSG:25832"
    with h5py.File(cleaned(path, THIRD)) as after:
        np.testing.assert_array_equal(after["scan/normals"], -MAP[~THIRD])
        assert (after["scan"].attrs["crs"], after["pose"].shape, after["name"][()]) == ("EPSG:25832", (4, 4), b"yard")


@pytest.mark.parametrize("shaped", [MAP.T, MAP[None], np.rec.fromarrays(MAP.T, names="X,Y,Z")])
def test_array_layouts(tmp_path, shaped):
    np.save(path := tmp_path / "a.npy", shaped)
    np.testing.assert_array_equal(io.read(cleaned(path, THIRD)).points, MAP[~THIRD])


def test_meshes_are_sampled_by_area(file):
    corners = ["0 0 0", "3 0 0", "3 1 0", "0 1 0"]
    off = file("a.OFF", "OFF4 1 0\n" + "\n".join(corners) + "\n4 0 1 2 3\n")
    obj = file("a.obj", "mtllib gone.mtl\n" + "".join(f"v {corner}\n" for corner in corners) + "f 1/1 2/2 3/3 4/4\n")
    for path in off, obj:
        np.testing.assert_allclose(io.read(path).points.mean(axis=0), [1.5, 0.5, 0], atol=0.03)
    with pytest.raises(FocuskitError, match="point format"):
        cleaned(off, [])


@pytest.mark.parametrize("suffix", io.SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"hello, world.  \n" * 64, np.random.default_rng(0).bytes(4096)], ids=len)
def test_empty_and_foreign_files_get_one_line(file, suffix, content):
    with pytest.raises(FocuskitError, match=r"\A[^\n]*scan[^\n]*\Z"):
        io.read(file(f"scan{suffix}", content))


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".bin"])
def test_truncated_files_are_refused(tmp_path, suffix):
    io.write(path := tmp_path / f"scan{suffix}", (MAP - MAP[0]).round(3), {"intensity": np.ones(40)})
    path.write_bytes(path.read_bytes()[:-13])
    with pytest.raises(FocuskitError, match=r"truncated|damaged"):
        io.read(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", PLY.format("binary_little_endian", 10**12) + "end_header\n", "over the limit"),
        ("a.pcd", PCD.format("x y z", "4 4 4", "F F F", "1 1 1", 10**12, 1, 10**12, "binary"), "over the limit"),
        ("a.off", "OFF\n999999999999 0 0\n", "over the limit"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 7\n", "names a vertex"),
        ("a.csv", "lon,lat,depth,time\n1,2,3,4\n", "cannot tell x, y and z"),
        ("a.csv", "1;2;3\n1.234;2,5;3\n", "line 2 .* decimal mark"),
        ("a.xyz", "".join(f"{at} 5 6 7\n" for at in range(12)), "counts the rows"),
        ("a.csv", "x,y,z\nabc,2,3\n4,5,6\n", "line 2 has 'abc'"),
        ("a.xyz", "nan nan nan\n", "finite"),
        ("a.e57", "x", "unknown point-cloud format"),
    ],
)
def test_errors_name_the_cause(file, name, content, cause):
    with pytest.raises(FocuskitError, match=cause):
        io.read(file(name, content))


def test_a_refused_conversion_leaves_the_output_alone(file, tmp_path):
    out = file("out.bin", "earlier")
    with pytest.raises(FocuskitError, match="round"):
        io.write(out, MAP)
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_no_column_name_displaces_the_coordinates(file, suffix):
    columns = io.read(cleaned(file("a.csv", "x,y,z,points,file\n1,2,3,4,5\n"), [False], suffix)).columns()
    assert {name: values.item() for name, values in columns.items()} == {
        "x": 1,
        "y": 2,
        "z": 3,
        "points_": 4,
        "file_": 5,
    }


def test_a_quotation_mark_swallows_no_rows(file):
    path = file("a.csv", 'x,y,z,note\n1,2,3,"open\n4,5,6,b\n7,8,9,c\n')
    assert io.read(cleaned(path, [False, True, False])).points.tolist() == [[1, 2, 3], [7, 8, 9]]
    with pytest.raises(FocuskitError, match=r"line 3 .* broken over lines"):
        io.read(file("b.csv", 'x,y,z,note\n1,2,3,"two\nlines"\n4,5,6,b\n'))
