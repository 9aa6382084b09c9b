"""`--model package:factory` for models that take neither point clouds nor a plugin's files."""

import json
import sys

import numpy as np
import pytest
import torch

from focuskit import FocuskitError, analyze, open_model
from focuskit.predict import predict

SOURCE = """
import torch
from tests.network import zoo

def series():
    torch.manual_seed(0)
    return zoo.Series()

def bag():
    return zoo.Bag()

def bags():
    return [(torch.randn(3 + at % 5, 20), at % 2) for at in range(16)]
"""


@pytest.fixture(autouse=True)
def factories(tmp_path, monkeypatch):
    (tmp_path / "array_nets.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("array_nets", None)


def test_a_model_of_series_with_three_channels_is_calibrated_and_used_on_arrays(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=(24, 3, 64))
    np.savez("data.npz", x_train=x[:16], y_train=np.arange(16) % 2, x_test=x[16:], y_test=np.arange(8) % 2)
    np.save("one.npy", x[0])
    run = cli("calibrate", "--model", "array_nets:series", "--data", "data.npz", "--out", "own.safetensors")
    assert run.code == 0, run.err
    run = cli("predict", "one.npy", "--model", "array_nets:series,weights=own.safetensors", "--json", "out.json")
    assert run.code == 0, run.err
    result = json.loads((tmp_path / "out.json").read_text())
    expected = sys.modules["array_nets"].series()(torch.from_numpy(x[:1]).float()).softmax(dim=1).max().item()
    assert result["predictions"][0]["plain"]["probability"] == pytest.approx(expected, abs=1e-5)
    assert result["predictions"][0]["flagged"] is not None and "windows" in result["network"]


def test_a_function_gives_the_data():
    analysis = analyze("array_nets:bag", "array_nets:bags", corruptions=["outliers"])
    assert len(analysis.sets) == 6 and len(analysis.sets[0].focus) == 8


def test_a_batch_in_a_file_gives_an_answer_each():
    np.save("bags.npy", np.random.default_rng(0).normal(size=(3, 3, 40)))
    assert [each.file for each in predict("bags.npy", "array_nets:series").predictions] == [
        f"bags.npy:{at}" for at in range(3)
    ]


def test_data_of_another_modality_is_refused_with_the_reason():
    with pytest.raises(FocuskitError, match="does not run on clouds"):
        analyze(open_model("array_nets:bag"), "demo")
