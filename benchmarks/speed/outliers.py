"""Time and peak memory of `focuskit clean`, from a PLY file to a PLY file, beside Open3D's SOR.

python -m benchmarks.speed.outliers --points 1000000 10000000 --open3d PYTHON_WITH_OPEN3D
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OPEN3D = """
import sys, open3d
cloud, _ = open3d.io.read_point_cloud(sys.argv[1]).remove_statistical_outlier(9, 2.0)
open3d.io.write_point_cloud(sys.argv[2], cloud)
"""


def write_terrain(path, count):
    """Noisy hills at map coordinates, with 1% of the points strewn above them."""
    import numpy as np

    from focuskit_pointcloud import io

    rng = np.random.default_rng(0)
    x, y = rng.random((2, count)) * np.sqrt(count) / 3
    z = 8 * np.sin(x / 30) * np.cos(y / 20) + rng.normal(0, 0.02, count)
    z += (rng.random(count) < 0.01) * rng.uniform(1, 60, count)
    io.write(path, np.stack([x + 665_000, y + 5_648_000, z], axis=1))


def measure(command):
    """Wall seconds, CPU seconds and peak GB of a command."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--methods", nargs="+", default=["surface", "sor"])
    parser.add_argument("--open3d", help="a Python that has Open3D")
    arguments = parser.parse_args()
    print("| points | method | wall s | CPU s | peak GB |\n|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        scan, out = Path(folder, "scan.ply"), Path(folder, "out.ply")
        clean = [sys.executable, "-m", "focuskit", "clean", scan, "--out", out, "--method"]
        commands = {name: [*clean, name] for name in arguments.methods}
        if arguments.open3d:
            commands["Open3D's SOR"] = [arguments.open3d, "-c", OPEN3D, scan, out]
        for count in [1000, *arguments.points]:  # the first round fills the kernel cache
            writer = multiprocessing.Process(target=write_terrain, args=(scan, count))  # children inherit our peak
            writer.start()
            writer.join()
            for name, command in commands.items():
                wall, cpu, peak = measure(command)
                if count > 1000:
                    print(f"| {count:,} | {name} | {wall:.1f} | {cpu:.1f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
