"""Time `focuskit clean` beside Open3D's SOR, as whole commands from a PLY file to a PLY file.

python -m benchmarks.speed.outliers --open3d PYTHON_WITH_OPEN3D [--data FOLDER]

FOLDER holds `files/autzen_trim.laz`, `aerial_objects/` and `wads/`, which add three real clouds. The commands take
turns, and the table of their CPU times in docs/results/outliers.md is written again.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from focuskit_pointcloud import io

PEER = "Open3D's SOR"
OPEN3D = """
import sys, open3d
cloud, _ = open3d.io.read_point_cloud(sys.argv[1]).remove_statistical_outlier(9, 2.0)
open3d.io.write_point_cloud(sys.argv[2], cloud)
"""


def terrain(arguments):
    """Noisy hills at map coordinates, with 1% of the points strewn above them."""
    rng, count = np.random.default_rng(0), arguments.points
    x, y = rng.random((2, count)) * np.sqrt(count) / 3
    z = 8 * np.sin(x / 30) * np.cos(y / 20) + rng.normal(0, 0.02, count)
    z += (rng.random(count) < 0.01) * rng.uniform(1, 60, count)
    return np.stack([x + 665_000, y + 5_648_000, z], axis=1)


def aerial(arguments):
    """Copies of an aerial tile with many trees, side by side."""
    tile = io.read(arguments.data / "files/autzen_trim.laz").points
    shift = np.ptp(tile, axis=0) * [0, 1, 0]
    return np.concatenate([tile + at * shift for at in range(1 + arguments.points // len(tile))])[: arguments.points]


def town(arguments):
    """Buildings, cars, fences, poles and trees of another aerial survey. Nothing was tuned to it."""
    return np.load(arguments.data / "aerial_objects/objects.npz")["points"][: arguments.points]


def sweep(arguments):
    """One lidar sweep in snow."""
    return np.load(min((arguments.data / "wads").glob("*.npz")))["points"]


def write(path, cloud, arguments):
    io.write(path, cloud(arguments))


def measure(command):
    """Wall seconds, CPU seconds and peak GB of a command."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return [round(value, 3) for value in (time.perf_counter() - start, sum(usage[:2]), usage.ru_maxrss / 1e6)]


def run(arguments, folder):
    """The measures of each round, by cloud and command."""
    scan, out, found = folder / "scan.ply", folder / "out.ply", {}
    clean = [sys.executable, "-m", "focuskit", "clean", scan, "--out", out]
    commands = {"default": clean, "sor": [*clean, "--method", "sor"]}
    commands[PEER] = [arguments.open3d, "-c", OPEN3D, scan, out]
    for cloud in (terrain, aerial, town, sweep) if arguments.data else (terrain,):
        writer = multiprocessing.Process(target=write, args=(scan, cloud, arguments))  # children inherit our peak
        writer.start()
        writer.join()
        if not found:
            measure(clean)  # compiles the kernels, if that is still to do
        rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(arguments.rounds)]
        found[cloud.__name__] = {name: [one[name] for one in rounds] for name in commands}
    return found


def publish(result):
    from benchmarks import tables  # these import torch, whose memory every command would inherit
    from benchmarks.speed.timing import ratio

    rows = []
    for cloud, commands in result["clouds"].items():
        seconds = {name: np.array(rounds)[:, 1] for name, rounds in commands.items()}
        ratios = [ratio(seconds[PEER], seconds[name], digits=2) for name in ("default", "sor")]
        rows.append([cloud, np.median(seconds[PEER]), *ratios])
    table = tables.markdown({"cloud": "", "Open3D, seconds": ".1f", "default": "", "sor": ""}, rows)
    setting = "Medians and ranges of {rounds} rounds, with `OMP_NUM_THREADS={threads}`."
    tables.store(tables.RESULTS / "outliers/speed.json", result)
    tables.write_into(tables.DOCS / "results/outliers.md", "speed", f"{table}\n{setting.format(**result)}")
    print(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--open3d", required=True, help="a Python that has Open3D")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    result = {name: getattr(arguments, name) for name in ("points", "rounds", "threads")}
    result["load"] = round(os.getloadavg()[0], 1)
    with tempfile.TemporaryDirectory() as folder:
        publish(result | {"clouds": run(arguments, Path(folder))})


if __name__ == "__main__":
    main()
