import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io
from focuskit_pointcloud.data import open_clouds


def fill(folder, pattern, count=5):
    rng = np.random.default_rng(0)
    for label, shape in ("rod", [1, 1, 9]), ("slab", [9, 9, 1]):
        for at, suffix in zip(range(count), [".ply", ".PCD", ".xyz", ".npy", ".csv"] * count, strict=False):
            io.write(folder / f"{pattern.format(label)}/{at}{suffix}", rng.random((60 + at, 3)) * shape + 1e6)


def test_flat_folder_is_split_within_each_class(tmp_path):
    fill(tmp_path, "{}")
    for name in "README.txt", "._0.ply", "photo.jpg":
        (tmp_path / "rod" / name).write_text("notes")
    (tmp_path / "up.txt").write_text("Z\n")
    data = open_clouds(str(tmp_path))
    train, test = data.split("train"), data.split("test")
    assert (data.classes, train.labels.tolist(), test.labels.tolist()) == (("rod", "slab"), [0] * 4 + [1] * 4, [0, 1])
    assert sorted(train.valid.sum(1).tolist() + test.valid.sum(1).tolist()) == sorted([*range(60, 65)] * 2)
    assert train.elements[0].std(dim=0).argmax() == 1


@pytest.mark.parametrize("pattern", ["{split}/{{}}", "{{}}/{split}"])
def test_split_folders_are_respected(tmp_path, pattern):
    fill(tmp_path, pattern.format(split="train"), 3)
    fill(tmp_path, pattern.format(split="test"), 2)
    data = open_clouds(str(tmp_path))
    assert (data.classes, len(data.split("train")), len(data.split("test"))) == (("rod", "slab"), 6, 4)


def test_a_bad_file_is_named_and_prose_is_no_point_cloud(tmp_path):
    (tmp_path / "good").mkdir()
    (tmp_path / "good" / "review.txt").write_text("A fine film.")
    assert open_clouds(str(tmp_path)) is None
    fill(tmp_path, "{}")
    with pytest.raises(FocuskitError, match=r"review\.txt"):
        open_clouds(str(tmp_path)).split("train")


def test_training_calibration_and_analysis_take_the_folder(tmp_path, cli):
    fill(folder := tmp_path / "parts", "{}")
    model = tmp_path / "model.safetensors"
    assert cli("refocus-train", "--arch", "compact", "--data", folder, "--out", model, "--epochs", 1).code == 0
    assert cli("calibrate", "--model", model, "--data", folder, "--out", model).code == 0
    run = cli("analyze", "--model", model, "--data", folder, "--corruption", "add_global")
    assert run.code == 0 and "add_global" in run.out
