"""Train the default outlier scorer on ModelNet40's training split and simulated scans.

python -m benchmarks.train.outliers --out focuskit_pointcloud/outliers/scorer.safetensors
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from benchmarks.train import outliers_scenes as scenes
from focuskit_pointcloud.data import open_clouds
from focuskit_pointcloud.outliers.descriptors import LINKS, NEIGHBOURS, describe
from focuskit_pointcloud.outliers.neighbours import Neighbours
from focuskit_pointcloud.outliers.scorer import Scorer

HELD_OUT = 300  # the last training shapes, kept for validation and for tuning the baselines


def example(rng, shape=None):
    """Features, links and labels of a noisy shape, or of a noisy simulated scan."""
    points = scenes.scan(rng) if shape is None else scenes.vary(rng, shape)
    noise = scenes.scan_noise(rng, points) if shape is None else scenes.shape_noise(rng, points)
    cloud = Neighbours(np.concatenate([points, noise]))
    labels = np.zeros(len(cloud), np.float32)
    labels[cloud.inverse[len(points) :]] = 1
    patch = cloud.patch(np.arange(len(cloud)), NEIGHBOURS, LINKS, 0)
    reach = np.linalg.norm(cloud.points[patch.nearest[:, LINKS - 1]] - cloud.points, axis=1)
    size = len(cloud)
    if shape is None and (rng.random() < 0.7 or labels.mean() > 0.35):
        # A part of a larger scene, whose density and share of noise differ elsewhere.
        good, bad = reach[labels == 0], reach[labels == 1]
        good = good * np.exp(rng.normal(rng.normal(-0.1, 0.4), rng.uniform(0, 0.5), len(good)))
        share = min(len(bad) / len(good), scenes.log_uniform(rng, 0.005, 0.3))
        reach, size = np.r_[good, bad[: int(share * len(good))]], size * scenes.log_uniform(rng, 1, 40)
    features = describe(cloud.points, patch, reach, size)
    return torch.from_numpy(features).half(), torch.from_numpy(patch.links).short(), torch.from_numpy(labels)


def batch(examples):
    features, links, labels = zip(*examples, strict=True)
    starts = np.cumsum([0, *map(len, links)])
    links = [part.int() + int(start) for part, start in zip(links, starts, strict=False)]
    return torch.cat(features).float(), torch.cat(links), torch.cat(labels)


@torch.no_grad()
def validate(scorer, examples):
    found = torch.cat([scorer(*batch([one])[:2]) > 0 for one in examples])
    truth = torch.cat([one[2] for one in examples]) > 0
    return f"F1 {2 * (found & truth).sum() / (found.sum() + truth.sum()):.3f} lost {found[~truth].float().mean():.4f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--examples", type=int, default=12000)
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    shapes = open_clouds("modelnet40").split("train").elements.double().numpy()
    held = [example(rng, shape) for shape in shapes[-HELD_OUT::3]], [example(rng) for _ in range(60)]
    shapes = shapes[:-HELD_OUT]
    pool = [example(rng, shapes[at % len(shapes)] if at % 5 > 1 else None) for at in range(arguments.examples)]
    scorer, steps = Scorer(), len(pool) // 4
    optimiser = torch.optim.AdamW(scorer.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, arguments.epochs * steps, pct_start=0.1)
    for epoch in range(arguments.epochs):
        for chosen in rng.permutation(4 * steps).reshape(steps, 4):
            features, links, labels = batch([pool[at] for at in chosen])
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(scorer(features, links), labels).backward()
            torch.nn.utils.clip_grad_norm_(scorer.parameters(), 0.5)
            optimiser.step()
            schedule.step()
        figures = f"shapes {validate(scorer, held[0])}; scans {validate(scorer, held[1])}"
        print(f"epoch {epoch + 1}: {figures}; {time.process_time():.0f} s of CPU", flush=True)
        save_file(scorer.state_dict(), arguments.out)


if __name__ == "__main__":
    main()
