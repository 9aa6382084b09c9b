import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from focuskit.cli import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Every test is seeded, offline, and away from the user's data and cache."""
    monkeypatch.setenv("FOCUSKIT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("FOCUSKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FOCUSKIT_OFFLINE", "1")
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def test_data():
    """The folder of real data."""
    if not os.environ.get("FOCUSKIT_TEST_DATA"):
        pytest.skip("FOCUSKIT_TEST_DATA is not set")
    return Path(os.environ["FOCUSKIT_TEST_DATA"]).resolve()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process, and gives `code`, `out` and `err`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["focuskit", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run


@pytest.fixture(params=["numba", "triton"])
def fast(request):
    """A fast backend and its device. Without a GPU, Triton runs under its interpreter."""
    if request.param == "triton":
        pytest.importorskip("triton")
    device = "cuda" if request.param == "triton" and torch.cuda.is_available() else "cpu"
    return SimpleNamespace(name=request.param, device=device)
