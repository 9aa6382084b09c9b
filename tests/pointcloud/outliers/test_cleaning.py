import json

import numpy as np
import pytest

from focuskit_pointcloud import io
from focuskit_pointcloud.outliers import clean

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
    [("best", "choose from"), ("sor:0", "neighbours"), ("surface:2", "confidence"), ("radius:4:1e-9", "every point")],
)
def test_a_bad_method_gets_one_line_and_writes_nothing(scan, tmp_path, cli, method, cause):
    run = cli("clean", scan, "--out", tmp_path / "out.ply", "--method", method)
    assert run.code == 1 and cause in run.err and run.err.count("\n") == 1 and not (tmp_path / "out.ply").exists()
