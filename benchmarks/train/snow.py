"""Train the scorer for lidar sweeps on real snow, in real and simulated scenes.

python -m benchmarks.train.snow --data FOLDER --out focuskit_pointcloud/outliers/sweep.safetensors

FOLDER holds `wads/` and `semantickitti/`, with a file of `points` and `label` for each sweep.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from benchmarks.train import snow_sweeps as sweeps
from benchmarks.train.outliers_network import UNLABELLED, Network, packed, train
from benchmarks.train.outliers_scenes import log_uniform
from focuskit_pointcloud.outliers.descriptors import LINKS
from focuskit_pointcloud.outliers.neighbours import Neighbours
from focuskit_pointcloud.outliers.rays import FEATURES, WHOLE, Rays

PIECE = 2048  # points
WEDGE = 120  # degrees


def wedge(rng, points, labels):
    """A part of a sweep."""
    inside = (sweeps.polar(points)[0] - rng.uniform(0, 360)) % 360 < WEDGE
    return points[inside], labels[inside]


def varied(rng, snowy, clear, snow):
    """A sweep with another sensor, scale or snowfall."""
    kind, copies = rng.choice(["real", "street", "town", "simulated"], p=[0.4, 0.15, 0.2, 0.25]), 0
    if kind in ("real", "street"):
        points, labels = wedge(rng, *snowy[rng.integers(len(snowy))])
        if rng.random() < 0.4:
            points, labels = sweeps.coarser(
                points, labels, rng.choice([1, 2, 3, 6]), rng.integers(1, 3), rng.integers(2)
            )
    else:
        points, labels = (
            wedge(rng, *clear[rng.integers(len(clear))]) if kind == "town" else sweeps.simulated(rng, WEDGE)
        )
    if kind == "real":
        kept = (labels != 1) | (rng.random(len(labels)) < rng.choice([1, 1, log_uniform(rng, 0.05, 1)]))
        points, labels, copies = points[kept], labels[kept], rng.choice([0, log_uniform(rng, 0.5, 12)])
    else:
        points, labels = points[labels != 1], labels[labels != 1]
        points = points * (log_uniform(rng, 0.35, 1.3) if kind == "street" else log_uniform(rng, 0.8, 1.5))
        copies = log_uniform(rng, 0.2, 20) if rng.random() < 0.7 else 0
    if copies:
        scale = log_uniform(rng, 0.85, 1.15) if kind == "real" else log_uniform(rng, 0.5, 1.3)
        points, labels = sweeps.with_snow(rng, points, labels, snow, copies, scale, rng.choice([0.15, 1]))
    if rng.random() < 0.15:
        points, labels = sweeps.with_strays(rng, points, labels)
    return as_stored(rng, points, labels)


def as_stored(rng, points, labels):
    """A sweep as other software leaves it: cropped, thinned, rounded, or slightly off its sensor."""
    ranges = np.linalg.norm(points, axis=1)
    if rng.random() < 0.3:
        points, labels = sweeps.cropped(points, labels, max(log_uniform(rng, 10, 45), np.quantile(ranges, 0.25)))
    if rng.random() < 0.1:
        low, high = np.quantile(points[:, 2], [rng.choice([0, 0.4]), rng.uniform(0.8, 1)])
        kept = (low <= points[:, 2]) & (points[:, 2] <= high)
        points, labels = points[kept], labels[kept]
    thinning = rng.random()
    if thinning < 0.2:
        kept = rng.random(len(points)) < max(log_uniform(rng, 0.08, 0.9), 1000 / len(points))
        points, labels = points[kept], labels[kept]
    elif thinning < 0.3:
        points, labels = sweeps.in_voxels(points, labels, log_uniform(rng, 0.05, 0.25))
    if rng.random() < 0.1:
        points = points.round(2)
    if rng.random() < 0.25:  # a sensor that moved during the sweep, or whose place is only estimated
        points = points + rng.normal(size=3) * log_uniform(rng, 0.01, 0.2)
    return points, labels


def pieces(points, labels, rng=None):
    """A sweep as examples of near points. A point with a neighbour in another piece is not learned from."""
    cloud = Neighbours(points)
    rays, truth = Rays(cloud, np.zeros(3)), np.empty(len(cloud), np.int8)
    truth[cloud.inverse] = labels
    for rows in np.array_split(np.arange(len(cloud)), 1 + len(cloud) // (PIECE if rng else 16 * PIECE)):
        if (truth[rows] == UNLABELLED).mean() > (0.7 if rng else 0.999):
            continue
        if rng and (truth[rows] == 1).sum() < 5 and rng.random() < 0.5:
            continue
        patch = cloud.patch(rows, LINKS, LINKS, 0)
        features, whole = rays.describe(patch), (rows[patch.links] == patch.nearest)[:, :8].all(axis=1)
        if rng:
            features[:, -WHOLE - 2 :] += rng.normal(size=WHOLE + 2) * 0.15
        yield packed(features, patch.links, np.where(whole, truth[rows], UNLABELLED))


def examples(data, count, rng):
    """The training pool, and lists to validate on."""
    real = sweeps.snowy(data / "wads")
    clear = [sweeps.clear(data / "semantickitti" / f"{name}.npz", at) for name, at in sweeps.TRAINING_CLEAR.items()]
    scenes, other_snow = [sweeps.simulated(rng, WEDGE) for _ in range(10)], sweeps.flakes(real, "validation")
    held = {
        "held-out sectors": [sweeps.only("validation", *sweep) for sweep in real[::3]],
        "snow in new scenes": [sweeps.with_snow(rng, *scene, other_snow, 4) for scene in scenes],
        "within 20 m": [sweeps.cropped(*sweeps.only("validation", *sweep), 20) for sweep in real[1::4]],
    }
    held = {name: [piece for sweep in chosen for piece in pieces(*sweep)] for name, chosen in held.items()}
    snowy, snow = [sweeps.only("training", *sweep) for sweep in real], sweeps.flakes(real, "training")
    return [piece for _ in range(count) for piece in pieces(*varied(rng, snowy, clear, snow), rng)], held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sweeps", type=int, default=750)
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    pool, held = examples(arguments.data, arguments.sweeps, rng)
    print(f"{sum(len(labels) for *_, labels in pool):,} points", flush=True)
    train(Network(FEATURES, 32, 16, 3), pool, held, arguments.epochs, arguments.out, rng)


if __name__ == "__main__":
    main()
