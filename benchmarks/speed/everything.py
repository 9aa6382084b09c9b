"""Time and peak memory of each command, and of the public functions on small and large input.

python -m benchmarks.speed.everything [--trial] [commands] [models] [providers] [policies] [corruptions] [attacks]
    [defenses] [analysis] [memory]

A first call gives the rise in memory. Then comes the best of five calls, or one if it is slow,
with its ratio to the first row of its table. Each table is stored as everything-PART; see `publish`. A trial runs
on tiny input, to check that the script works, and is only printed.
"""

import argparse
import cProfile
import multiprocessing
import os
import pstats
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

import focuskit
from benchmarks.speed.publish import publish
from benchmarks.speed.timing import peak_megabytes, seconds
from focuskit.influence import PROVIDERS
from focuskit.network import Network
from focuskit_pointcloud.attacks import ATTACKS
from focuskit_pointcloud.attacks.run import run_attack
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.defenses import defend
from focuskit_pointcloud.models import ARCHITECTURES

DEMO = Demo()
_LINEAR = {"compact", "pointnet", "pointnet-tnet"}  # the others compare all pairs of points in feature space
COMMANDS = (
    "--help",
    "data list",
    "predict cloud.npy",
    "clean cloud.npy --out clean.npy",
    "corrupt --data demo --out suite",
    "calibrate --data demo --limit 50 --out calibrated",
    "refocus-train --data demo --limit 64 --epochs 1 --out trained",
    "attack --data demo --attack ifgm --limit 4",
    "certify --model default --data demo --limit 4 --votes 100",
    "analyze --data demo --json a.json",
    "report a.json --html a.html",
)


def clouds(batch, points):
    shapes = DEMO.split("train").elements[:batch].repeat(1, 1 + points // 1024, 1)[:, :points]
    return shapes + 0.005 * torch.randn_like(shapes)


def table(title, calls, inputs):
    """Time `calls`, each of which takes an input. `inputs` are `(count, input)` by heading."""
    rows, first = [], {}
    for name, call in calls.items():
        cells = []
        for heading, (count, given) in inputs.items():
            if heading.endswith("100,000") and name in ARCHITECTURES.keys() - _LINEAR:
                cells.append("not run")
                continue
            start = time.perf_counter()
            memory = peak_megabytes(partial(call, given))
            quick = time.perf_counter() - start < 0.2
            best = min(seconds(partial(call, given)) for _ in range(5 if quick else 1))
            cells.append(f"{1e3 * best / count:.2f} ({best / first.setdefault(heading, best):.1f}x, {memory:.0f})")
        rows.append([name, *cells])
    note = "A cell has milliseconds a cloud, then the ratio to the first row and the rise in memory in MB."
    return {title: ""} | dict.fromkeys(inputs, "g"), rows, note


def shapes(trial, *sizes):
    """Give a batch of each size, or for a trial of the first size alone."""
    chosen = sizes[:1] if trial else sizes
    return {f"{batch} x {points:,}": (batch, clouds(batch, points)) for batch, points in chosen}


def commands(trial):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/cloud.npy", DEMO.split("test").elements[0].numpy())
        for line in ("", *(COMMANDS[:3] if trial else COMMANDS)):
            words, start = ["-m", "focuskit", *line.split()] if line else ["-c", "import torch"], time.perf_counter()
            child = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0, line
            memory = None if line == "--help" else usage.ru_maxrss / 1024  # it starts from this process's size
            rows.append([line or "import torch", time.perf_counter() - start, memory])
    return {"command": "", "seconds": ".2f", "peak MB": ".0f"}, rows, "Each is one run, with its imports."


@torch.no_grad()
def models(trial):
    calls = {name: make(40).eval() for name, make in ARCHITECTURES.items()}
    return table("model", calls, shapes(trial, (1, 256), (1, 1024), (256, 256), (32, 1024), (1, 8192), (1, 100_000)))


def providers(trial):
    model = focuskit.open_model("default", "cpu")
    calls = {"the model alone": torch.no_grad()(model.network.module)}
    calls |= {name: model.refocuser(name, "none") for name in (*PROVIDERS, "votes-by-area", "votes-off-surface")}
    return table("influence", calls, shapes(trial, (1, 256), (16, 1024), (1, 8192)))


def policies(trial):
    model = focuskit.open_model("default", "cpu")
    calls = {name: model.refocuser(policy=name) for name in ("none", "adaptive", "gated:2", "upright:2")}
    return table("policy", calls, shapes(trial, (1, 256), (64, 1024), (1, 100_000)))


def corruptions(trial):
    inputs = {
        heading: (count, focuskit.Samples(points, torch.zeros(count, dtype=torch.long)))
        for heading, (count, points) in shapes(trial, (1, 256), (256, 1024), (1, 100_000)).items()
    }
    return table("corruption", {name: partial(DEMO.corrupt, name=name, level=3) for name in DEMO.corruptions}, inputs)


def attacks(trial):
    """Time one step of each attack, since the published step counts differ a hundredfold."""
    model, calls = focuskit.open_model("default", "cpu"), {}

    def run(name, settings, limit):
        return run_attack(model, DEMO, name, settings=settings, limit=limit)

    for name, attack in ATTACKS.items():
        settings = dict.fromkeys(attack.model_fields.keys() & {"steps", "rounds"}, 1)
        if settings:
            calls[name] = partial(run, name, settings)
    inputs = {heading: (count, count) for heading, (count, _) in shapes(trial, (1, 1024), (8, 1024)).items()}
    return table("attack, one step", calls, inputs)


@torch.no_grad()
def defenses(trial):
    model = focuskit.open_model("default", "cpu")
    names = "none", "srs", "sor", "median-or", "refocus", "policy", "lpf", "gvg", "dup-net", "causalpc:2:2"
    calls = {name: defend(model, name, fit_steps=0) for name in names}
    return table("defense", calls, shapes(trial, (1, 1024), (8, 1024)))


def profiled(call):
    """Give the share of the call that each `(file, function)` takes, on the one thread that the profiler sees."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with cProfile.Profile() as profile:
        total = seconds(call)
    torch.set_num_threads(threads)
    rows = pstats.Stats(profile).stats.items()
    return {(Path(file).name, name): row[3] / total for (file, _, name), row in rows}


def analysis(trial):
    """Find where `analyze` spends its time."""
    small = focuskit.open_model("default", "cpu")
    large = replace(small, name="dgcnn", network=Network(ARCHITECTURES["dgcnn"](40).eval()))
    places = {
        "network": ("adapter.py", "_run"),
        "votes": ("argmax.py", "argmax_votes"),
        "weighing them": ("influence.py", "scores"),
        "detectors": ("judge.py", "measure"),
        "tilt test": ("upright.py", "correct"),
    }
    rows, limit = [], 1 if trial else 80
    for model, (influence, policy) in product((small, large), (("argmax", "adaptive"), (None, None))):
        options = {"influence": influence, "policy": policy, "corruptions": ["jitter", "add_local"], "limit": limit}
        spent = profiled(partial(focuskit.analyze, model, DEMO, **options))
        rows.append([f"{model.name}, {policy or 'default'} policy", *map(spent.get, places.values())])
    note = f"A profile of {11 * limit} clouds on one thread."
    return {"share of analyze": ""} | dict.fromkeys(places, ".0%"), rows, note


def _analysis_memory(count):
    model, data = focuskit.open_model("default", "cpu"), Demo()
    focuskit.analyze(model, data, limit=8, corruptions=[])
    test = data.split("test")[np.arange(count) % 80]
    data.split = lambda _: test
    return peak_megabytes(lambda: focuskit.analyze(model, data, corruptions=[]))


def memory(trial):
    """Run each size in a process of its own, where no memory freed earlier can be used again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [
            [count, pool.submit(_analysis_memory, count).result()] for count in ((8,) if trial else (512, 2048, 8192))
        ]
    return {"clouds in a set": ",", "MB that analyze adds": ".0f"}, rows, ""


def main():
    every = commands, models, providers, policies, corruptions, attacks, defenses, analysis, memory
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        publish(f"everything-{name}", *parts[name](arguments.trial), trial=arguments.trial)


if __name__ == "__main__":
    main()
