import argparse
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from focuskit.network.weights import load_foreign, read_weights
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


class Settings(dict):
    """Like the attribute dicts in which trainers keep their options."""


@pytest.mark.parametrize(
    "beside",
    [Path("runs"), datetime(2020, 1, 1), Settings(rate=0.1), defaultdict(list, loss=[1]), torch.nn.CrossEntropyLoss()],
)
def test_objects_beside_the_weights_are_passed_over(tmp_path, beside):
    torch.save({"state_dict": STATE, "args": argparse.Namespace(value=beside)}, tmp_path / "last.ckpt")
    with torch.serialization.safe_globals([defaultdict]):  # as some libraries do when they are imported
        torch.testing.assert_close(read_weights(tmp_path / "last.ckpt"), STATE)
        assert defaultdict in torch.serialization.get_safe_globals()


@pytest.mark.parametrize("prefix", ["", "model.", "model._orig_mod.", "learner.backbone."])
def test_a_prefix_that_all_the_modules_keys_have_is_taken_off(prefix):
    module, stored = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2).state_dict()
    beside = {"loss.scale": torch.ones(2)} if prefix else {}
    load_foreign(module, {prefix + key: value for key, value in stored.items()} | beside, "file")
    torch.testing.assert_close(module.state_dict(), stored)


def test_two_prefixes_that_fit_are_refused():
    module = torch.nn.Linear(2, 2)
    stored = {f"{who}.{key}": value for who in ("student", "teacher") for key, value in module.state_dict().items()}
    with pytest.raises(FocuskitError, match=r"student\., teacher\."):
        load_foreign(module, stored, "file")
