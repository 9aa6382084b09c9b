"""A model that takes more than x, y and z, through files, data sets and corruptions."""

import sys

import h5py
import numpy as np
import pytest
import torch

from focuskit import FocuskitError, analyze, open_data, open_model
from focuskit.export import corrupt
from focuskit.predict import predict
from focuskit_pointcloud import io

SOURCE = "from tests.network.zoo import Rows\nsix, four = (lambda: Rows(6, 2)), (lambda: Rows(4, 2))\n"


@pytest.fixture(autouse=True)
def factories(tmp_path, monkeypatch):
    (tmp_path / "wide_nets.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("wide_nets", None)


def sphere(seed=0):
    directions = np.random.default_rng(seed).normal(size=(200, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def write(path, normals=True, colour=False, seed=0):
    points = sphere(seed)
    columns = dict(zip(("nx", "ny", "nz"), points.T, strict=True)) if normals else {}
    if colour:
        columns |= dict.fromkeys(("red", "green", "blue"), np.full(200, 51, np.uint8))
    io.write(path, 40 * points + 7, columns | {"intensity": np.full(200, 0.25)})


def elements(model, path):
    model = open_model(model)
    return model.modality.read_input(path, model.card, up="z").elements


def test_normals_turn_with_the_points_and_colour_runs_to_one(tmp_path):
    write(tmp_path / "normals.ply")
    write(tmp_path / "colour.ply", normals=False, colour=True)
    for source in (tmp_path / "normals.ply", np.c_[sphere(), sphere()]):
        given = elements("wide_nets:six", source)
        assert torch.cosine_similarity(given[:, :3], given[:, 3:]).min() > 0.98
    torch.testing.assert_close(elements("wide_nets:six", tmp_path / "colour.ply")[:, 3:], torch.full((200, 3), 0.2))
    assert (elements("wide_nets:four", tmp_path / "colour.ply")[:, 3] == 0.25).all()
    assert "was given normals" in predict("normals.ply", "wide_nets:six", views=True).predictions[0].notes[-1]


def test_channels_that_are_missing_or_in_doubt_are_refused(tmp_path):
    write(tmp_path / "both.ply", colour=True)
    write(tmp_path / "neither.ply", normals=False)
    with pytest.raises(FocuskitError, match="channels=normals"):
        elements("wide_nets:six", tmp_path / "both.ply")
    assert (elements("wide_nets:six,channels=colour255", tmp_path / "both.ply")[:, 3:] == 51).all()
    with pytest.raises(FocuskitError, match="takes 3 channels"):
        elements("wide_nets:six", tmp_path / "neither.ply")
    with pytest.raises(FocuskitError, match="takes 3 channels"):
        open_data("demo", open_model("wide_nets:six").modality).split("test")


def test_a_folder_keeps_its_channels_through_corrupt_and_analyze(tmp_path):
    for seed in range(12):
        (tmp_path / "scans" / "ab"[seed % 2]).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "scans" / "ab"[seed % 2] / f"{seed}.npy", np.c_[sphere(seed), sphere(seed)])
    (tmp_path / "scans" / "up.txt").write_text("y")
    corrupt("scans", "suite", corruptions=["rotate"])
    model = open_model("wide_nets:six")
    turned = open_data("suite", model.modality).corrupted("rotate", 5).elements
    assert torch.cosine_similarity(turned[..., :3], turned[..., 3:], dim=2).min() > 0.98
    assert open_data("suite", open_model("default").modality).split("test").elements.shape[2] == 3
    assert len(analyze(model, "scans", corruptions=["add_global"], policy="upright").sets) == 6


@pytest.mark.parametrize("beside", [False, True])
def test_normals_in_hdf5(tmp_path, beside):
    clouds = np.stack([np.c_[sphere(seed), sphere(seed)] for seed in range(2)]).astype(np.float32)
    with h5py.File(tmp_path / "ply_data_test0.h5", "w") as file:
        file.update({"data": clouds[..., :3], "normal": clouds[..., 3:]} if beside else {"data": clouds})
        file["label"] = [0, 1]
    samples = open_data(tmp_path, open_model("wide_nets:six").modality).split("test")
    assert np.array_equal(samples.elements, clouds)
