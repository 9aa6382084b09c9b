"""Train the scorers of `surface` on ModelNet40's training split and simulated scans.

python -m benchmarks.train.outliers --out focuskit_pointcloud/outliers/surface.safetensors
python -m benchmarks.train.outliers --screen --examples 5000 --out focuskit_pointcloud/outliers/screen.safetensors
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.train import outliers_scenes as scenes
from benchmarks.train.outliers_network import Network, packed, train
from focuskit_pointcloud.data import open_clouds
from focuskit_pointcloud.outliers.descriptors import (
    FEATURES,
    GLANCE_FEATURES,
    GLANCE_LINKS,
    GLANCE_NEIGHBOURS,
    LINKS,
    NEIGHBOURS,
    describe,
    glance,
)
from focuskit_pointcloud.outliers.neighbours import Neighbours

HELD_OUT = 300  # the last training shapes, kept for validation and for tuning the baselines


def example(rng, screen, shape=None):
    """Features, links and labels of a noisy shape, or of a noisy simulated scan."""
    points = scenes.scan(rng) if shape is None else scenes.vary(rng, shape)
    noise = scenes.scan_noise(rng, points) if shape is None else scenes.shape_noise(rng, points)
    cloud = Neighbours(np.concatenate([points, noise]))
    labels = np.zeros(len(cloud), np.float32)
    labels[cloud.inverse[len(points) :]] = 1
    reach = cloud.query(np.arange(len(cloud)), LINKS)[0][:, -1]
    size = len(cloud)
    if shape is None and (rng.random() < 0.7 or labels.mean() > 0.35):
        # A part of a larger scene, whose density and share of noise differ elsewhere.
        good, bad = reach[labels == 0], reach[labels == 1]
        good = good * np.exp(rng.normal(rng.normal(-0.1, 0.4), rng.uniform(0, 0.5), len(good)))
        share = min(len(bad) / len(good), scenes.log_uniform(rng, 0.005, 0.3))
        reach, size = np.r_[good, bad[: int(share * len(good))]], size * scenes.log_uniform(rng, 1, 40)
    if screen:
        patch = cloud.patch(np.arange(len(cloud)), GLANCE_NEIGHBOURS, GLANCE_LINKS, 0)
        return packed(glance(cloud.points, patch, reach, size), patch.links, labels)
    patch = cloud.patch(np.arange(len(cloud)), NEIGHBOURS, LINKS, 0)
    return packed(describe(cloud.points, patch, reach, size), patch.links, labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--screen", action="store_true", help="train the cheap network that large clouds meet first")
    parser.add_argument("--examples", type=int, default=12000)
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    shapes = open_clouds("modelnet40").split("train").elements.double().numpy()
    draw = partial(example, rng, arguments.screen)
    held = {"shapes": [draw(shape) for shape in shapes[-HELD_OUT::3]], "scans": [draw() for _ in range(60)]}
    shapes, scans_in_five = shapes[:-HELD_OUT], 4 if arguments.screen else 2
    pool = [draw(None if at % 5 < scans_in_five else shapes[at % len(shapes)]) for at in range(arguments.examples)]
    network = Network(GLANCE_FEATURES, 16, 16, 2) if arguments.screen else Network(FEATURES, 48, 32, 4)
    train(network, pool, held, arguments.epochs, arguments.out, rng)


if __name__ == "__main__":
    main()
