import numpy as np
import pytest
import torch

from focuskit import Refocuser, pad
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.models import ARCHITECTURES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_ragged_batches_give_the_cpus_logits_on_the_gpu(name):
    clouds = Demo().split("test").elements
    batch, model = pad([clouds[at, :size] for at, size in enumerate((1024, 500, 700))]), ARCHITECTURES[name](40)
    expected = Refocuser(model, policy="none")(*batch).logits
    torch.testing.assert_close(
        Refocuser(model.cuda(), policy="none")(*batch).logits.cpu(), expected, atol=0.01, rtol=0.01
    )


@pytest.mark.parametrize(
    "command",
    [
        "analyze --data demo --limit 4 --html page.html",
        "analyze --data demo --limit 2 --corruption jitter --influence integrated-gradients",
        "refocus-train --data demo --limit 16 --epochs 2 --out model",
        "calibrate --data demo --limit 4 --out model",
        "predict cloud.npy",
        "clean cloud.npy --out cleaned.npy --method feature-sum",
        "attack --data demo --limit 2 --attack ifgm --defense refocus",
    ],
)
def test_commands_run_on_the_gpu(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("cloud.npy", Demo().split("test").elements[0].numpy())
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    result = cli(*command.split(), "--device", "cuda")
    assert result.code == 0, result.err
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
