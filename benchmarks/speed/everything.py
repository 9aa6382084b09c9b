"""Time and peak memory of each command, and of the public functions on small and large input.

python -m benchmarks.speed.everything [commands] [models] [providers] [policies] [corruptions] [attacks] [defenses]
    [forward] [analysis] [memory]

A first call gives the rise in memory. Then comes the best of five calls, or one if it is slow,
with its ratio to the first row of its table.
"""

import cProfile
import multiprocessing
import os
import pstats
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

import focuskit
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
    """`calls` take an input; `inputs` are `(count, input)` by heading. A call may be None for one."""
    print(f"\n| {title}: ms a cloud (ratio, MB) | {' | '.join(inputs)} |\n|---|" + "--:|" * len(inputs))
    first = {}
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
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def shapes(*sizes):
    return {f"{batch} x {points:,}": (batch, clouds(batch, points)) for batch, points in sizes}


def commands():
    print("\n| command | seconds | peak MB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/cloud.npy", DEMO.split("test").elements[0].numpy())
        for line in ("", *COMMANDS):
            words, start = ["-m", "focuskit", *line.split()] if line else ["-c", "import torch"], time.perf_counter()
            child = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0, line
            memory = f"{usage.ru_maxrss / 1024:.0f}" if line != "--help" else "-"  # it starts from this process's size
            print(f"| `{line or 'import torch'}` | {time.perf_counter() - start:.2f} | {memory} |", flush=True)


@torch.no_grad()
def models():
    calls = {name: make(40).eval() for name, make in ARCHITECTURES.items()}
    table("model", calls, shapes((1, 256), (1, 1024), (256, 256), (32, 1024), (1, 8192), (1, 100_000)))


def providers():
    model = focuskit.open_model("default", "cpu")
    calls = {"the model alone": torch.no_grad()(model.network.module)}
    calls |= {name: model.refocuser(name, "none") for name in (*PROVIDERS, "votes-by-area", "votes-off-surface")}
    table("influence", calls, shapes((1, 256), (16, 1024), (1, 8192)))


def policies():
    model = focuskit.open_model("default", "cpu")
    calls = {name: model.refocuser(policy=name) for name in ("none", "adaptive", "gated:2", "upright:2")}
    table("policy", calls, shapes((1, 256), (64, 1024), (1, 100_000)))


def corruptions():
    inputs = {
        heading: (count, focuskit.Samples(points, torch.zeros(count, dtype=torch.long)))
        for heading, (count, points) in shapes((1, 256), (256, 1024), (1, 100_000)).items()
    }
    table("corruption", {name: partial(DEMO.corrupt, name=name, level=3) for name in DEMO.corruptions}, inputs)


def attacks():
    """One step of each, since the published step counts differ a hundredfold."""
    model, calls = focuskit.open_model("default", "cpu"), {}
    for name, attack in ATTACKS.items():
        if settings := dict.fromkeys(attack.model_fields.keys() & {"steps", "rounds"}, 1):
            calls[name] = lambda limit, **kw: run_attack(model, DEMO, limit=limit, **kw)
            calls[name] = partial(calls[name], attack=name, settings=settings)
    table("attack, one step", calls, {"1 x 1,024": (1, 1), "8 x 1,024": (8, 8)})


@torch.no_grad()
def defenses():
    model = focuskit.open_model("default", "cpu")
    names = "none", "srs", "sor", "median-or", "refocus", "policy", "lpf", "gvg", "dup-net", "causalpc:2:2"
    table("defense", {name: defend(model, name, fit_steps=0) for name in names}, shapes((1, 1024), (8, 1024)))


def profiled(call):
    """The share of the call that each `(file, function)` takes. The profiler sees one thread, so one is used."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with cProfile.Profile() as profile:
        total = seconds(call)
    torch.set_num_threads(threads)
    rows = pstats.Stats(profile).stats.items()
    return Counter({(Path(file).name, name): row[3] / total for (file, _, name), row in rows})


@torch.no_grad()
def forward():
    """Where DGCNN's forward pass spends its time."""
    model, x = ARCHITECTURES["dgcnn"](40).eval(), clouds(128, 1024)
    model(x[:8])
    spent = profiled(lambda: model(x))
    shares = {
        "matmuls": spent["linear.py", "linear"],
        "choosing neighbours": spent["knn.py", "_select_rows"] + spent["knn.py", "_knn_coordinates"],
        "the maximum over them": spent["edge_max.py", "edge_max"],
        "pooling": spent["pool.py", "pool"],
    }
    print(f"\nDGCNN, {len(x)} clouds: {', '.join(f'{name} {share:.0%}' for name, share in shares.items())}.")


def analysis():
    """Where `analyze` spends its time."""
    small = focuskit.open_model("default", "cpu")
    large = replace(small, name="dgcnn", network=Network(ARCHITECTURES["dgcnn"](40).eval()))
    places = {
        "network": ("network.py", "_run"),
        "votes": ("argmax.py", "argmax_votes"),
        "weighing them": ("influence.py", "scores"),
        "tilt test": ("upright.py", "correct"),
    }
    print(f"\n| analyze, 880 clouds | {' | '.join(places)} |\n|---|" + "--:|" * len(places))
    for model, (influence, policy) in product((small, large), (("argmax", "adaptive"), (None, None))):
        options = {"influence": influence, "policy": policy, "corruptions": ["jitter", "add_local"]}
        spent = profiled(partial(focuskit.analyze, model, DEMO, **options))
        shares = " | ".join(f"{spent[place]:.0%}" for place in places.values())
        print(f"| {model.name}, {policy or 'default'} policy | {shares} |", flush=True)


def _analysis_memory(count):
    model, data = focuskit.open_model("default", "cpu"), Demo()
    focuskit.analyze(model, data, limit=8, corruptions=[])
    test = data.split("test")[np.arange(count) % 80]
    data.split = lambda _: test
    return peak_megabytes(lambda: focuskit.analyze(model, data, corruptions=[]))


def memory():
    """Each size runs in a process of its own, where no memory freed earlier can be used again."""
    print("\n| clouds in a set | MB that analyze adds |\n|--:|--:|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for count in (512, 2048, 8192):
            print(f"| {count:,} | {pool.submit(_analysis_memory, count).result():.0f} |", flush=True)


if __name__ == "__main__":
    parts = commands, models, providers, policies, corruptions, attacks, defenses, forward, analysis, memory
    for chosen in sys.argv[1:] or [part.__name__ for part in parts]:
        {part.__name__: part for part in parts}[chosen]()
