import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import focuskit
from focuskit import FocuskitError
from focuskit.export import corrupt
from focuskit_pointcloud import io
from focuskit_pointcloud.corruptions import MODELNET_C
from focuskit_pointcloud.data import modelnet40, open_clouds

RANDOM = np.random.default_rng(0)


def write(path, count):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["data"], file["label"] = RANDOM.random((count, 4, 3)), np.arange(count) % 40


@pytest.mark.parametrize("classes", [("chair", "table"), modelnet40.CLASSES])
def test_a_users_folder_has_no_baseline_whatever_its_classes_are_called(tmp_path, classes):
    for name in (f"{label}/{at}.npy" for label in classes for at in range(2)):
        io.write(tmp_path / "parts" / name, RANDOM.random((32, 3)))
    corrupt(tmp_path / "parts", tmp_path / "suite", corruptions=["scale"])
    suite = open_clouds(str(tmp_path / "suite"))
    assert (suite.title, suite.baseline) == ("parts, corrupted", None)


@pytest.mark.parametrize(
    ("name", "count", "known"), [("modelnet40", 3, True), ("mine", 3, False), ("copy", 2468, True)]
)
def test_modelnet40_keeps_its_baseline_through_corrupt(tmp_path, name, count, known):
    write(tmp_path / name / "ply_data_test0.h5", count)
    corrupt(tmp_path / name, tmp_path / "suite", corruptions=["scale"], limit=2)
    assert [open_clouds(str(tmp_path / each)).baseline is not None for each in (name, "suite")] == [known, known]


def test_other_data_in_modelnet_cs_layout_has_no_baseline(tmp_path):
    for name in ["clean", *(f"{name}_{level}" for name in MODELNET_C for level in range(5))]:
        write(tmp_path / f"scanobjectnn_c/{name}.h5", 1)
    assert open_clouds(str(tmp_path / "scanobjectnn_c")).baseline is None and open_clouds("demo").baseline is None
    shutil.move(tmp_path / "scanobjectnn_c", tmp_path / "modelnet_c")
    with h5py.File(tmp_path / "modelnet_c/clean.h5"):  # as when a notebook has it open
        assert open_clouds(str(tmp_path / "modelnet_c")).baseline is not None


def test_mce_is_measured_on_modelnet40(test_data):
    assert (
        focuskit.analyze("default", test_data / "modelnet40", limit=1, corruptions=MODELNET_C, policy="none").plain.mce
        >= 0
    )


@pytest.mark.parametrize("moved", [0, 3])
def test_corrupt_runs_again_after_a_kill(tmp_path, monkeypatch, moved):
    out, killed, rename = tmp_path / "suite", tmp_path / "killed", Path.rename

    def copy_as_a_kill_would_leave_it(path, target):
        if len(list(out.glob("*.h5"))) == moved:
            shutil.copytree(out, killed)
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copy_as_a_kill_would_leave_it)
        corrupt("demo", out, corruptions=["jitter"], limit=1)
    assert not (killed / "clean.h5").exists()
    (killed / "mine.h5").write_text("mine")
    with pytest.raises(FocuskitError, match="not an empty folder"):
        corrupt("demo", killed, corruptions=["scale"], limit=1)
    (killed / "mine.h5").unlink()
    files = corrupt("demo", killed, corruptions=["scale"], limit=1).files
    assert sorted(killed.iterdir()) == sorted(files) and open_clouds(str(killed)).suite == ("scale",)
