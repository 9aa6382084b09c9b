"""A checkpoint of format 2 opens whole. The files in `v2` were written once and are never changed.

The checkpoint holds a repeating pattern in place of trained weights, so that it compresses, and detectors
that were fitted on 24 clouds of `demo`. `verdicts.json` is what it said of `clouds.npy`.
"""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch

import focuskit

STORED = Path(__file__).parent / "v2"
CLOUDS = torch.from_numpy(np.load(STORED / "clouds.npy"))


@pytest.fixture
def checkpoint(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(lzma.decompress((STORED / "compact.safetensors.xz").read_bytes()))
    return path


def test_it_gives_the_same_verdicts_and_keeps_them_when_saved_again(checkpoint, tmp_path):
    model, expected = focuskit.open_model(checkpoint, "cpu"), json.loads((STORED / "verdicts.json").read_text())
    result = model.refocuser()(CLOUDS)
    assert model.card.version == 2 and result.flagged.tolist() == expected["flagged"]
    assert [[reason.split(":")[0] for reason in reasons][:1] for reasons in result.reasons] == expected["first reason"]
    np.testing.assert_allclose(result.joint_p_value, expected["joint_p_value"], rtol=0.1, atol=0.01)
    model.save(tmp_path / "again.safetensors")
    again = focuskit.open_model(tmp_path / "again.safetensors", "cpu").refocuser()(CLOUDS)
    assert again.joint_p_value.equal(result.joint_p_value)


def test_format_1_is_flagged_by_focus_alone_and_saved_as_format_2(tmp_path):
    path = tmp_path / "old.safetensors"
    path.write_bytes(lzma.decompress((STORED.with_name("v1") / "compact.safetensors.xz").read_bytes()))
    model = focuskit.open_model(path, "cpu")
    result = model.refocuser()(CLOUDS)
    assert model.card.version == 1 and result.flagged.equal(result.verdict != 0)
    model.save(path)
    assert focuskit.open_model(path, "cpu").card.version == 2


@pytest.mark.parametrize(
    ("old", "new", "lost", "cause"),
    [
        ('"version":2', '"version":3', None, "upgrade focuskit"),
        ('"kind":"novelty"', '"kind":"os:system"', None, "uses the detector 'os:system'"),
        ("", "", "focuskit.detectors.0.axes", "0.axes is missing"),
        ("", "", "focuskit.detectors.clean", "clean is missing"),
    ],
)
def test_a_damaged_one_is_refused(checkpoint, old, new, lost, cause):
    with safetensors.safe_open(checkpoint, "pt") as file:
        metadata = {key: text.replace(old, new) for key, text in file.metadata().items()}
    tensors = {name: tensor for name, tensor in safetensors.torch.load_file(checkpoint).items() if name != lost}
    checkpoint.write_bytes(safetensors.torch.save(tensors, metadata))
    with pytest.raises(focuskit.FocuskitError, match=cause):
        focuskit.open_model(checkpoint, "cpu")


@pytest.mark.parametrize("name", ["monitor.json", "monitor-2.json"])
def test_a_stored_monitor_goes_on_where_it_stopped(checkpoint, name):
    """Monitors have their own format. The files of its versions 1 and 2 saw 30 p-values from 0.01 to 0.97."""
    refocuser = focuskit.open_model(checkpoint, "cpu").refocuser()
    stored, fresh = focuskit.Monitor.load(STORED / name, refocuser), focuskit.Monitor(refocuser)
    for p_value in np.linspace(0.01, 0.97, 30):
        fresh.add(p_value)
    written = json.loads((STORED / name).read_bytes())
    assert not stored.drifted and stored.state.evidence == written["evidence"]
    assert np.exp(stored.state.accounts).sum() == pytest.approx(np.exp(written["accounts"]).sum())
    for _ in range(20):
        assert stored.add(0.001) == fresh.add(0.001)
    assert stored.drifted and stored.state.evidence == pytest.approx(fresh.state.evidence, abs=0.1)
