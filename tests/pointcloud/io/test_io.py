import gzip
import os
from pathlib import Path

import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

MAP = np.round(np.random.default_rng(0).random((40, 3)) * 50 + [665187, 5648349, 240], 3)
THIRD = np.arange(40) % 3 == 0
SUFFIXES = [".ply", ".pcd", ".las", ".laz", ".xyz", ".pts", ".csv", ".txt", ".npy", ".npz", ".h5", ".e57"]
REAL = sorted(p for p in Path(os.environ.get("FOCUSKIT_TEST_DATA", "missing"), "files").glob("*") if p.suffix != ".md")
PCD = "VERSION 0.7\nFIELDS {}\nSIZE {}\nTYPE {}\nCOUNT {}\nWIDTH {}\nHEIGHT {}\nPOINTS {}\nDATA {}\n"
PLY = "ply\nformat {} 1.0\ncomment EPSG:25832\nelement vertex {}\n" + "".join(f"property float {a}\n" for a in "xyz")
BALL = np.random.default_rng(1).normal(size=(300, 3)).round(3)
NONE = np.zeros(40, bool)
RGB = {"red": np.full(40, 255, "u1"), "green": np.full(40, 128, "u1"), "blue": np.arange(40, dtype="u1")}
COLOURED = [".ply", ".pcd", ".laz", ".xyz", ".pts", ".csv", ".npy", ".npz", ".e57", ".glb"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_cleaning_and_marking_keep_map_coordinates_and_attributes(cleaned, tmp_path, suffix):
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


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".laz", ".csv", ".npz", ".h5", ".e57"])
def test_marking_twice_replaces_the_marks(cleaned, tmp_path, suffix):
    path = tmp_path / f"scan{suffix}"
    io.write(path, MAP)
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


@pytest.mark.parametrize("suffix", io.SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"hello, world.  \n" * 64, np.random.default_rng(0).bytes(4096)], ids=len)
def test_empty_and_foreign_files_get_one_line(file, suffix, content):
    with pytest.raises(FocuskitError, match=r"\A[^\n]*scan[^\n]*\Z"):
        io.read(file(f"scan{suffix}", content))


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".bin"])
def test_truncated_files_are_refused(tmp_path, suffix):
    path = tmp_path / f"scan{suffix}"
    io.write(path, (MAP - MAP[0]).round(3), {"intensity": np.ones(40)})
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
        ("a.csv", "a,b,c,time\n1,2,3,4\n", "cannot tell x, y and z"),
        ("a.csv", "1;2;3\n1.234;2,5;3\n", "line 2 .* decimal mark"),
        ("a.xyz", "".join(f"{at**2} 5 6 7\n" for at in range(12)), "could be x or a number"),
        ("a.csv", "x,y,z\nabc,2,3\n4,5,6\n", "line 2 has 'abc'"),
        ("a.xyz", "nan nan nan\n", "finite"),
        ("a.fbx", "x", "unknown point-cloud format"),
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


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".bin", ".glb", ".gltf"])
def test_gzip_is_read_and_written(tmp_path, suffix):
    io.write(tmp_path / f"a{suffix}.GZ", BALL)
    scan = io.read(tmp_path / f"a{suffix}.GZ")
    io.write_cleaned(scan, tmp_path / f"b{suffix}.gz", np.arange(300) == 0)
    (tmp_path / f"b{suffix}").write_bytes(gzip.decompress((tmp_path / f"b{suffix}.gz").read_bytes()))
    np.testing.assert_allclose(io.read(tmp_path / f"b{suffix}").points, BALL[1:], atol=1e-6)


def test_gzip_that_is_cut_or_too_large_is_refused(file, monkeypatch):
    packed = gzip.compress(b"1 2 3\n" * 1000)
    with pytest.raises(FocuskitError, match="damaged"):
        io.read(file("a.xyz.gz", packed[:-9]))
    monkeypatch.setattr("focuskit_pointcloud.io.scan.MOST_BYTES", 1000)
    with pytest.raises(FocuskitError, match="over the limit"):
        io.read(file("a.xyz.gz", packed))


@pytest.mark.parametrize("source", COLOURED)
def test_colours_keep_their_meaning_between_all_formats(cleaned, tmp_path, source):
    io.write(tmp_path / f"a{source}", BALL[:40], RGB)
    for target in COLOURED:
        columns = io.read(cleaned(tmp_path / f"a{source}", NONE, target)).columns()
        wide = target == ".laz" or (source == ".laz" and target in (".csv", ".npz", ".e57"))
        for name, values in RGB.items():
            np.testing.assert_array_equal(columns[name], values.astype(int) * (257 if wide else 1), target)


def test_float_colours_and_normals_of_an_array_file_reach_ply_and_pcd(cleaned, tmp_path):
    normals = np.tile([0.0, 0.6, 0.8], (40, 1))
    np.savez(tmp_path / "a.npz", points=MAP, colors=np.tile([1.0, 0.2, 0.0], (40, 1)), normals=normals)
    columns = io.read(cleaned(tmp_path / "a.npz", NONE, ".ply")).columns()
    assert [columns[name][0] for name in ("red", "green", "blue", "ny")] == [255, 51, 0, 0.6]
    assert b"FIELDS x y z normal_x normal_y normal_z rgb\n" in cleaned(tmp_path / "a.npz", NONE, ".pcd").read_bytes()


def test_a_conversion_lists_what_it_loses(file, tmp_path):
    scan = io.read(file("a.csv", "x,y,z,Red,Green,Blue,kind,weight\n1,2,3,65535,300,0,oak,0.5\n"))
    lost = io.write_cleaned(scan, tmp_path / "a.pts", np.array([False]))
    assert lost == ["the precision of colours beyond 8 bits", "the attribute kind", "the attribute weight"]
    assert (tmp_path / "a.pts").read_text() == "1\n1.0 2.0 3.0 0 255 1 0\n"
    with pytest.raises(FocuskitError, match="no room for the attribute outlier"):
        io.write_cleaned(scan, tmp_path / "a.bin", np.array([False]), mark=True)


@pytest.mark.parametrize("source", [".laz", ".glb", ".ply"])
@pytest.mark.parametrize("target", [*SUFFIXES, ".bin", ".glb"])
def test_the_up_axis_survives_or_is_listed_as_lost(tmp_path, source, target):
    io.write(tmp_path / f"a{source}", BALL)
    scan = io.read(tmp_path / f"a{source}")
    assert scan.up == {".laz": "z", ".glb": "y", ".ply": None}[source]
    lost = io.write_cleaned(scan, tmp_path / f"b{target}", np.zeros(300, bool))
    survives = io.read(tmp_path / f"b{target}").up == scan.up
    assert survives != any("up axis" in item for item in lost)
    assert survives or target in (".xyz", ".pts", ".csv", ".txt", ".npy", ".bin")


@pytest.mark.parametrize("suffix", [".ply", ".las", ".xyz", ".npy"])
def test_undeclared_degrees_become_metres(tmp_path, suffix):
    metres = np.random.default_rng(0).random((200, 3)) * [100, 100, 5]
    stored = metres / [78847, 111132, 1] + [10, 45, 0]
    io.write(tmp_path / f"a{suffix}", stored)
    scan = io.read(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(scan.points - scan.points[0], metres - metres[0], atol=0.01)
    np.testing.assert_allclose(scan.columns()["x"], stored[:, 0], rtol=1e-11)


def test_running_out_of_memory_is_not_called_damage(file, monkeypatch):
    monkeypatch.setattr(io.Scan, "level", lambda scan: np.empty(2**60, "u1"))
    with pytest.raises(FocuskitError, match="too large for the memory"):
        io.read(file("a.xyz", "1 2 3\n"))


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".laz", ".las", ".csv", ".npy", ".npz", ".e57", ".glb", ".bin"])
def test_damaged_bytes_give_one_line_and_nothing_on_standard_error(file, tmp_path, capfd, recwarn, suffix):
    io.write(tmp_path / f"a{suffix}", BALL)
    content, rng, refused = (tmp_path / f"a{suffix}").read_bytes(), np.random.default_rng(0), []
    for trial in range(30):
        damaged = np.frombuffer(content, "u1").copy()
        damaged[rng.integers(0, 600 if trial % 2 else len(content), 3)] = rng.integers(0, 256, 3)
        try:
            io.read(file(f"b{suffix}", damaged.tobytes() if trial else content[:-9]))
        except FocuskitError as error:
            refused.append(str(error))
    assert refused and not any("\n" in message for message in refused)
    assert not capfd.readouterr().err and not recwarn
