"""The shipped point model's verdicts, and the reference page's examples."""

import re
from pathlib import Path

import pytest
import torch

import focuskit
from focuskit.predict import predict


@pytest.fixture(scope="module")
def refocuser():
    return focuskit.open_model("default", "cpu").refocuser(policy="none")


def _ball(count):
    return torch.nn.functional.normalize(torch.randn(count, 1024, 3), dim=2) * torch.rand(count, 1024, 1) ** (1 / 3)


@pytest.mark.parametrize("noise", [lambda count: 1.15 * torch.rand(count, 1024, 3) - 0.575, _ball])
def test_noise_is_flagged_and_soon_raises_the_alarm(refocuser, noise):
    result = refocuser(noise(12))
    assert all(any(each.startswith("shapeless") for each in words) for words in result.reasons)
    assert result.joint_p_value.max() < 0.02 and focuskit.Monitor(refocuser).update(result)


def test_a_few_points_repeated_are_not_called_shapeless(refocuser):
    result = refocuser(torch.nn.functional.normalize(torch.randn(2, 32, 3), dim=2).repeat(1, 32, 1))
    assert not any(each.startswith("shapeless") for words in result.reasons for each in words)


@pytest.mark.parametrize(
    ("name", "word"), [("bunny.ply", "lopsided"), ("table_scene_mug_stereo_textured.pcd", "novel")]
)
def test_the_bunny_and_a_scene_are_clearly_flagged(test_data, name, word):
    [prediction] = predict([test_data / "files" / name]).predictions
    assert prediction.joint_p_value < 0.03 and any(reason.startswith(word) for reason in prediction.reasons)


def test_clean_shapes_pass_even_if_not_centred_exactly_and_clusters_do_not(refocuser, test_data):
    data = focuskit.open_data(test_data / "modelnet40", refocuser.model.modality)
    clean = data.split("test").sample(40, 0)
    assert refocuser(clean.elements + 0.012 * torch.randn(40, 1, 3)).flagged.float().mean() <= 0.15
    assert refocuser(data.corrupt(clean, "add_local", 3).elements).flagged.float().mean() > 0.6


def test_the_reference_page_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/reference/detectors.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["monitor"].drifted
