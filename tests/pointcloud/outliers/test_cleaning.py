import json
import subprocess
import sys

import numpy as np
import pytest

from focuskit_pointcloud import io
from focuskit_pointcloud.outliers import Method, Sor, clean

STRAYS = [5, 400, 900]


@pytest.fixture
def scan(tmp_path):
    points = np.random.default_rng(0).random((1000, 3)) * [30, 30, 0.02]
    points[STRAYS, 2], points[2] = [9, -14, 4000], np.nan
    io.write(tmp_path / "scan.ply", points + np.array([665187, 5648349, 240]), {"id": np.arange(1000, dtype="u2")})
    return tmp_path / "scan.ply"


def test_clean_removes_strays_and_nan_rows_alone(scan, tmp_path, cli):
    run = cli("clean", scan, "--out", tmp_path / "out.ply", "--json", tmp_path / "out.json")
    result, after = json.loads((tmp_path / "out.json").read_text()), io.read(tmp_path / "out.ply")
    assert run.code == 0 and "removed 3 of 999" in run.out
    assert (result["outliers"], result["invalid"], result["kept"]) == (STRAYS, 1, 996)
    assert (result["method"], result["sensor"], result["notes"]) == ("surface", None, [])
    assert after.columns()["id"].tolist() == sorted(set(range(1000)) - {2, *STRAYS})
    np.testing.assert_array_equal(after.points, io.read(scan).points[after.columns()["id"]])


def test_marking_keeps_every_row(scan, tmp_path):
    assert clean(scan, tmp_path / "out.pcd", method="radius:3:5", mark=True, views=True).view is not None
    marks = io.read(tmp_path / "out.pcd").columns()["outlier"]
    assert len(marks) == 1000 and np.flatnonzero(marks).tolist() == STRAYS


def test_the_input_is_overwritten_only_on_request(scan, tmp_path, cli):
    before = scan.read_bytes()
    (tmp_path / "link.ply").symlink_to(scan)
    assert "--overwrite" in cli("clean", tmp_path / "link.ply", "--out", scan).err
    assert "overwrite" in cli("clean", scan, "--out", tmp_path / "out.ply", "--json", scan).err
    assert scan.read_bytes() == before
    assert cli("clean", scan, "--out", scan, "--overwrite").code == 0 and len(io.read(scan).points) == 996


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("best", "choose from"),
        ("sor:0", "neighbours"),
        ("surface:2", "confidence"),
        ("dror:2:0", "angle"),
        ("radius:4:1e-9", "every point"),
        ("math:pi", "not an instance"),
    ],
)
def test_a_bad_method_gets_one_line_and_writes_nothing(scan, tmp_path, cli, method, cause):
    run = cli("clean", scan, "--out", tmp_path / "out.ply", "--method", method)
    assert run.code == 1 and cause in run.err and run.err.count("\n") == 1 and not (tmp_path / "out.ply").exists()


def test_a_sweep_is_recognised_and_said_to_be_one(yard, f1, tmp_path, cli):
    points, snow = np.tile(yard[0][:, [0, 2, 1]], (2, 1)) + np.array([300, 12, -40]), np.tile(yard[1], 2)
    io.write(tmp_path / "sweep.ply", points)
    run = cli("clean", tmp_path / "sweep.ply", "--out", tmp_path / "out.ply", "--json", tmp_path / "out.json")
    result = json.loads((tmp_path / "out.json").read_text())
    assert "by sweep" in run.out and "one sweep of a spinning lidar at (300, 12, -40)" in run.out
    assert result["method"] == "sweep" and np.allclose(result["sensor"], [300, 12, -40], atol=0.05)
    assert f1(np.isin(np.arange(len(snow)), result["outliers"]), snow) > 0.97


@pytest.mark.parametrize("suffix", [".pcd", ".las", ".bin", ".xyz"])
def test_a_shuffled_sweep_loses_its_snow_in_any_format(yard, f1, tmp_path, suffix):
    order = np.random.default_rng(0).permutation(len(yard[0]))
    io.write(tmp_path / f"sweep{suffix}", yard[0][order])
    result = clean(tmp_path / f"sweep{suffix}", tmp_path / f"out{suffix}")
    assert result.method == "sweep" and f1(np.isin(np.arange(len(order)), result.outliers), yard[1][order]) > 0.97


def test_an_assumed_sensor_is_stated(scan, tmp_path):
    result = clean(scan, tmp_path / "out.ply", method="dsor")
    assert result.sensor == (0, 0, 0) and "assumed to be at (0, 0, 0)" in result.notes[0]


class Highest(Method):
    def score(self, cloud):
        return (cloud.points[:, 2] == cloud.points[:, 2].max()) - 0.5


def test_a_method_is_an_object_or_a_users_own_class(scan, tmp_path):
    result = clean(scan, tmp_path / "out.ply", method=Sor(4, 3.0))
    assert (result.method, result.outliers) == ("sor:4:3", [900])
    assert clean(scan, tmp_path / "out.ply", method=Highest()).outliers == [900]
    assert clean(scan, tmp_path / "out.ply", method="focuskit_pointcloud.outliers:Radius:3:5").outliers == STRAYS


def test_an_output_of_another_kind_is_not_replaced(scan, tmp_path, cli):
    (tmp_path / "notes.txt").write_text("Scanned on Monday.")
    assert "not a point cloud" in cli("clean", scan, "--out", tmp_path / "notes.txt").err
    assert (tmp_path / "notes.txt").read_text() == "Scanned on Monday."


def test_the_command_does_not_import_torch(scan, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from focuskit.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, "clean", scan, "--out", tmp_path / "out.ply"], check=True)
    assert len(io.read(tmp_path / "out.ply").points) == 996
