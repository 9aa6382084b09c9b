"""This version against an earlier one: training, the default model, and starting up.

python -m benchmarks.speed.release PYTHON [versions] [training] [--rounds 3] [--trial]

PYTHON is the interpreter of an environment that holds the earlier version. The two take turns, each in processes of
its own. `training` is a profile of this version alone. Each part is stored as release-PART; see `publish`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch

import focuskit
from benchmarks.speed.publish import publish
from benchmarks.speed.timing import ratio, seconds
from focuskit.loading import find_data
from focuskit.refocus.steps import TrainingBatch, TrainOnMixedShares
from focuskit_pointcloud.models import ARCHITECTURES

_TRAINING_CLOUDS = {"compact": 102, "dgcnn": 68}  # whole batches of 32 are left once 5% are held out
_ANSWERING = """
import json, time, numpy, torch, focuskit
refocuser, clouds = focuskit.open_model("default", "cpu").refocuser(), torch.from_numpy(numpy.load("clouds.npy"))
clock = time.perf_counter if torch.get_num_threads() > 1 else time.process_time
def best(batches):
    times = []
    for _ in range(4):
        start = clock()
        for batch in batches:
            refocuser(batch)
        times.append(clock() - start)
    return min(times) / len(clouds)
print(json.dumps([best([clouds]), best(clouds[:, None])]))
"""


def read(child):
    """Read the clock that `timing.clock` would, for a running child."""
    return time.perf_counter() if torch.get_num_threads() > 1 else sum(psutil.Process(child.pid).cpu_times()[:2])


def epoch_seconds(python, folder, architecture):
    """Time the second epoch of `refocus-train`, with its validation, by the lines that the command prints."""
    words = ["--arch", architecture, "--data", "modelnet40", "--limit", str(_TRAINING_CLOUDS[architecture])]
    with tempfile.TemporaryDirectory(dir=folder) as own:
        command = [python, "-m", "focuskit", "refocus-train", *words, "--epochs", "3", "--out", "model.safetensors"]
        with subprocess.Popen(command, cwd=own, stdout=subprocess.PIPE, text=True) as child:
            ends = (read(child) for line in child.stdout if line.startswith("epoch"))
            start, end = next(ends), next(ends)
            child.kill()
    return end - start


def measure(python, folder):
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    times = {
        f"a training epoch of {name}, a cloud": epoch_seconds(python, folder, name) / count
        for name, count in _TRAINING_CLOUDS.items()
    }
    answering = json.loads(run([python, "-c", _ANSWERING]).stdout)
    times |= dict(
        zip(["the default model, a cloud in a batch", "the default model, one cloud"], answering, strict=True)
    )
    for name, words in {"import focuskit": ["-c", "import focuskit"], "--help": ["-m", "focuskit", "--help"]}.items():
        times[name] = min(seconds(partial(run, [python, *words])) for _ in range(5))
    return times


def versions(clouds, arguments):
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "clouds.npy"), clouds)
        rounds = [
            [measure(each, folder) for each in (sys.executable, arguments.python)] for _ in range(arguments.rounds)
        ]
        earlier = subprocess.check_output([arguments.python, "-m", "focuskit", "--version"], cwd=folder, text=True)
    times = {name: [[each[side][name] for each in rounds] for side in (0, 1)] for name in rounds[0][0]}
    rows = [
        [name, *(1e3 * statistics.median(each) for each in (now, then)), ratio(then, now, digits=2)]
        for name, (now, then) in times.items()
    ]
    columns = {"what": "", "now, ms": ".1f", f"{earlier.strip()}, ms": ".1f", "times as fast": ""}
    return columns, rows, f"There are {arguments.rounds} rounds.", times


def training(clouds, arguments):
    """Find the share of a training step, with its influence pass, that is matmuls and batch norm."""
    rows, batch = [], TrainingBatch(clouds, torch.ones(clouds.shape[:2], dtype=torch.bool), torch.empty(0))
    for name in _TRAINING_CLOUDS:
        refocuser = focuskit.Refocuser(ARCHITECTURES[name](40), influence="argmax")

        def step(refocuser=refocuser):
            torch.manual_seed(0)
            cut = TrainOnMixedShares()(batch, refocuser)
            refocuser.network.member_logits(cut.elements, cut.mask).square().mean().backward()

        torch.set_num_threads(1)
        step()
        with torch.profiler.profile() as profile:
            total = seconds(step)
        spent = {each.key: each.self_cpu_time_total / 1e6 / total for each in profile.key_averages()}
        matmuls = sum(share for key, share in spent.items() if "conv" in key or key.endswith("mm"))
        norms = sum(share for key, share in spent.items() if "batch_norm" in key)
        rows.append([name, matmuls, norms, 1 - matmuls - norms])
    columns = {"share of a training step": "", "matmuls": ".0%", "batch norm": ".0%", "the rest": ".0%"}
    return columns, rows, f"Each is a profile of one step on {len(clouds)} clouds, with its influence pass.", {}


def main():
    parts = {part.__name__: part for part in (versions, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    clouds = find_data("modelnet40")[0].split("test").sample(32, 0).elements
    for name in arguments.parts or parts:
        columns, rows, note, times = parts[name](clouds, arguments)
        publish(f"release-{name}", columns, rows, note, trial=arguments.trial, seconds=times)


if __name__ == "__main__":
    main()
