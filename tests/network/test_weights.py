import argparse
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from focuskit.network.weights import read_weights
from focuskit.support.errors import FocuskitError

STATE = {"layer.weight": torch.arange(6.0).view(2, 3)}
WRAPPED = {f"module.{key}": value for key, value in STATE.items()}
EXTRAS = {
    "acc": np.float64(0.9),
    "log": np.arange(3),
    "args": argparse.Namespace(k=20),
    "optimizer": {"state": {0: STATE}},
}


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "stored", [STATE, WRAPPED, {"model_state_dict": WRAPPED, "ema": {"x": torch.ones(1)}, **EXTRAS}, {"net": STATE}]
)
def test_reads_files_as_training_scripts_save_them_on_cuda(tmp_path, monkeypatch, stored, zipped):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda _: "cuda:3")
    torch.save(stored, tmp_path / "model.t7", _use_new_zipfile_serialization=zipped)
    assert b"cuda:3" in (tmp_path / "model.t7").read_bytes()
    torch.testing.assert_close(read_weights(tmp_path / "model.t7"), STATE)


def test_reads_safetensors(tmp_path):
    safetensors.torch.save_file(WRAPPED, tmp_path / "model.safetensors")
    torch.testing.assert_close(read_weights(tmp_path / "model.safetensors"), STATE)


def test_pickled_code_does_not_run(tmp_path):
    torch.save({"model": STATE, "hook": Touch(tmp_path / "ran")}, tmp_path / "model.pth")
    with pytest.raises(FocuskitError, match="pickled code"):
        read_weights(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"epoch": 1}, "no weights"),
        ({"student": STATE, "teacher": STATE}, "student, teacher"),
        ({"w": torch.tensor(torch.nan)}, "NaN or infinite values in w"),
        (torch.nn.Linear(1, 1), "state_dict"),
    ],
)
def test_names_what_is_wrong(tmp_path, stored, cause):
    torch.save(stored, tmp_path / "model.pth")
    with pytest.raises(FocuskitError, match=cause):
        read_weights(tmp_path / "model.pth")


def test_a_cut_file(tmp_path):
    path = tmp_path / "model.pth"
    torch.save(STATE, path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(FocuskitError, match="cut short"):
        read_weights(path)


def test_a_file_that_is_no_pickle_gives_no_warning_beside_its_error(tmp_path, recwarn):
    (path := tmp_path / "model").write_bytes(b"\x80\xbb" + bytes(100))
    with pytest.raises(FocuskitError, match="not a checkpoint"):
        read_weights(path)
    assert not recwarn
