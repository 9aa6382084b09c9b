import json
import os
import sys

import numpy as np
import pytest
import torch

from focuskit.data.samples import Samples
from focuskit.loading import open_model
from focuskit.modality.checkpoint import ModelCard, write_checkpoint
from focuskit.predict import predict
from focuskit.results.predictions import Predictions
from focuskit_pointcloud import io
from focuskit_pointcloud.io.convention import normalise
from focuskit_pointcloud.models import ARCHITECTURES


def ellipsoid(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * [1, 0.6, 0.3]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    card = ModelCard(modality="pointcloud", architecture="compact", classes=list("abc"), convention={"points": 96})
    write_checkpoint(path, ARCHITECTURES["compact"](3), card)
    opened = open_model(path, "cpu")
    clouds = np.stack([normalise(ellipsoid(96, seed))[0] for seed in range(40)])
    opened.calibrate(Samples(torch.from_numpy(clouds), torch.zeros(40, dtype=torch.int64)))
    opened.save(path)
    return path


def test_indices_and_influence_refer_to_the_rows_of_the_file(model, tmp_path):
    points = ellipsoid(500)
    points[::10] = np.nan
    order = np.random.default_rng(1).permutation(500)
    io.write(tmp_path / "a.ply", points)
    io.write(tmp_path / "b.csv", points[order] * 40 + [665187, 5648349, 240])
    a, b = predict([tmp_path / "a.ply", tmp_path / "b.csv"], model).predictions
    assert (a.total, a.invalid, len(a.indices)) == (500, 50, 96)
    assert all(index % 10 for index in a.indices) and a.dropped and sorted(a.kept + a.dropped) == a.indices
    influence = dict(zip(a.indices, a.influence, strict=True))
    assert min(influence[index] for index in a.dropped) >= max(influence[index] for index in a.kept)
    assert influence == dict(zip(order[b.indices].tolist(), b.influence, strict=True))
    assert (a.verdict, a.refocused.label) == (b.verdict, b.refocused.label) and 0 < a.p_value <= 1


def test_up_axis_turns_the_scan(model, tmp_path):
    x, y, z = ellipsoid(96).T
    io.write(tmp_path / "y.npy", np.c_[x, y, z])
    io.write(tmp_path / "z.npy", np.c_[x, -z, y])
    [upright], [turned] = (predict(tmp_path / f"{up}.npy", model, up=up, views=True).predictions for up in "yz")
    assert upright.view is not None and (upright.view, upright.influence) == (turned.view, turned.influence)


def test_bad_files_get_a_line_each_and_the_rest_finish(model, tmp_path, cli):
    io.write(tmp_path / "good.pcd", ellipsoid(96))
    io.write(tmp_path / "point.xyz", np.ones((30, 3)))
    (tmp_path / "empty.ply").touch()
    (tmp_path / "wrong.laz").write_text("words " * 99)
    names = ["empty.ply", "wrong.laz", "good.pcd", "point.xyz", "gone.pts"]
    run = cli("predict", *(tmp_path / name for name in names), "--model", model, "--json", tmp_path / "out.json")
    assert run.code == 1 and "good.pcd" in run.out and "p = " in run.out
    assert all(name in line for name, line in zip(names[:2] + names[3:], run.err.splitlines(), strict=True))
    stored = Predictions.model_validate(json.loads((tmp_path / "out.json").read_text()))
    assert (len(stored.predictions), len(stored.failures)) == (1, 4)


def test_fail_on_gates_on_the_verdict(model, tmp_path, cli):
    io.write(scan := tmp_path / "a.ply", ellipsoid(96, seed=99))
    command = "predict", scan, "--model", model, "--fail-on", "over", "--fail-on", "under"
    assert cli(*command, "--false-alarm", 1e-9).code == 0
    assert cli(*command, "--alpha", 1e-9, "--beta", 1e-9).code == 3
    assert "calibrate" in cli(*command, "--influence", "feature-sum").err
    assert "overwrite" in cli(*command, "--json", scan).err


def test_a_handful_of_points_still_gets_an_answer(model, tmp_path):
    io.write(tmp_path / "few.pts", ellipsoid(7))
    assert predict(tmp_path / "few.pts", model).predictions[0].kept == list(range(7))


def test_an_array_of_several_clouds_gives_a_prediction_for_each(model, tmp_path, cli):
    np.save(tmp_path / "all.npy", [ellipsoid(96, seed) for seed in range(3)])
    np.save(tmp_path / "last.npy", ellipsoid(96, 2))
    *several, alone = predict([tmp_path / "all.npy", tmp_path / "last.npy"], model).predictions
    assert [each.file[-9:] for each in several] == ["all.npy:0", "all.npy:1", "all.npy:2"]
    assert several[2].influence == alone.influence != several[0].influence
    assert "holds 3 clouds" in cli("clean", tmp_path / "all.npy", "--out", tmp_path / "out.npy").err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_that_is_not_utf8_is_spelt_out(cli, model, tmp_path):
    io.write(path := tmp_path / os.fsdecode(b"caf\xe9.ply"), ellipsoid(96))
    for command in (["predict", "--model", model], ["clean", "--out", path.with_suffix(".xyz")]):
        ran = cli(*command, path, "--json", tmp_path / "a.json", "--html", tmp_path / "a.html")
        assert ran.code == 0 and "caf\\xe9." in ran.out
