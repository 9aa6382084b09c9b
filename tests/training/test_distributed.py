import os
import subprocess
import sys

import torch

SCRIPT = """
import os, sys, torch, focuskit
from focuskit_pointcloud.attacks import run
from focuskit_pointcloud.models import Compact

torch.manual_seed(0)
run._CPU_BATCH = 2
analysis = focuskit.analyze("default", "demo", limit=3, corruptions=["add_local"], device="cpu")
attack = run.run_attack("default", "demo", attack="ifgm", settings={"steps": 1}, limit=5, device="cpu")
torch.manual_seed(0)
model, samples = Compact(3), focuskit.Samples(torch.randn(6, 40, 3), torch.arange(6) % 3)
before = model.embed.linear.weight.clone()
focuskit.train(focuskit.Refocuser(model), samples, focuskit.Recipe(epochs=2, batch_size=2))  # batches of 2, 2 and 1
assert not model.embed.linear.weight.equal(before)

class Smooth(torch.nn.Module):  # no batch norm and no dropout, which differ with the number of processes
    def __init__(self):
        super().__init__()
        self.body, self.head, self.unused = torch.nn.Linear(3, 8), torch.nn.Linear(8, 3), torch.nn.Linear(1, 1)

    def forward(self, points):
        return self.head(self.body(points).tanh().mean(dim=1))

torch.manual_seed(0)
smooth, samples = Smooth(), focuskit.Samples(torch.randn(9, 5, 3), torch.arange(9) % 3)
for size in (3, 1):  # shares of 2 and 1, of 1 and 1, and of 1 and none
    recipe = focuskit.Recipe(epochs=2, batch_size=size, steps=(), optimizer="sgd", learning_rate=0.2, policy="none")
    focuskit.train(focuskit.Refocuser(smooth, "body"), samples, recipe)
results = analysis.model_dump_json(), attack.model_dump_json(), model.state_dict(), smooth.state_dict()
torch.save(results, f"{sys.argv[1]}/{os.environ.get('RANK', 'alone')}.pt")
"""


def test_two_processes_give_the_result_of_one(tmp_path):
    (script := tmp_path / "job.py").write_text(SCRIPT)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    if sys.platform == "linux":
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    for launcher in ([], torchrun + loopback):
        subprocess.run([sys.executable, *launcher, script, tmp_path], env=environment, check=True, timeout=300)
    alone, first, second = (torch.load(tmp_path / f"{name}.pt") for name in ("alone", "0", "1"))
    assert alone[:2] == first[:2] == second[:2]
    torch.testing.assert_close(first[2], second[2], atol=0, rtol=0)
    torch.testing.assert_close(first[3], alone[3], atol=1e-5, rtol=0)
