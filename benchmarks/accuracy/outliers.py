"""Precision, recall and F1 of every outlier method, on ModelNet40 shapes and on real scans with added points.

python -m benchmarks.accuracy.outliers [--limit 500] [--scans FOLDER]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.train.outliers import HELD_OUT
from focuskit.loading import open_model
from focuskit.results.metrics import bootstrap
from focuskit_pointcloud import io
from focuskit_pointcloud.corruptions.modelnet_c import add_global, add_local
from focuskit_pointcloud.data import open_clouds
from focuskit_pointcloud.outliers import FeatureSum, Radius, Sor, Surface
from focuskit_pointcloud.outliers.neighbours import Neighbours

NOISES = {"add-local": add_local, "add-global": add_global}
KS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
SIGMAS = np.arange(-1, 6.01, 0.25)
RADII = np.geomspace(0.02, 0.4, 40)


def noisy(clouds, noise, level, seed):
    """Pairs of a cloud and the mask of its added points."""
    rng = np.random.default_rng([seed, level])
    damaged = [noise(cloud, level, rng) for cloud in clouds]
    return [(points, np.arange(len(points)) >= len(cloud)) for points, cloud in zip(damaged, clouds, strict=True)]


def tune(pairs):
    """The SOR and the radius filter with the best F1 on these clouds."""
    distances = [Neighbours(points).tree.query(points, max(KS) + 1)[0][:, 1:] for points, _ in pairs]
    truth, scored = np.concatenate([added for _, added in pairs]), {}
    for k in KS:
        means = [each[:, :k].mean(axis=1) for each in distances]
        z = np.concatenate([(mean - mean.mean()) / mean.std(ddof=1) for mean in means])
        reach = np.concatenate([each[:, k - 1] for each in distances])
        scored |= {Sor(k, float(sigmas)): f1(count(z > sigmas, truth)) for sigmas in SIGMAS}
        scored |= {Radius(k, float(radius)): f1(count(reach > radius, truth)) for radius in RADII}
    return [max((method for method in scored if isinstance(method, kind)), key=scored.get) for kind in (Sor, Radius)]


def count(found, truth):
    return np.array([np.count_nonzero(mask) for mask in (found & truth, found, truth)])


def f1(counts):
    return 2 * counts[0] / (counts[1] + counts[2])


def tally(method, pairs):
    """Hits, flagged points and added points of each cloud, `(3, clouds)`."""
    return np.stack([count(method(points) > 0, added) for points, added in pairs], axis=1)


def cell(counts):
    (hits, flagged, added), (low, high) = counts.sum(axis=1), bootstrap(counts, f1)
    return (
        f"{hits / max(flagged, 1):.2f} / {hits / added:.2f} / **{f1(counts.sum(axis=1)):.3f}** ±{(high - low) / 2:.3f}"
    )


def row(*cells, heading=False):
    print("| " + " | ".join(map(str, cells)) + " |" + ("\n" + "|---" * len(cells) + "|") * heading, flush=True)


def shapes(clouds, tuned, paper):
    row("noise", "level", "surface", "sor, tuned", "radius, tuned", "feature-sum", "tuned sor", heading=True)
    for (name, level), (sor, radius) in tuned.items():
        pairs = noisy(clouds, NOISES[name], level, seed=1)
        cells = (cell(tally(method, pairs)) for method in (Surface(), sor, radius, paper))
        row(name, level, *cells, f"`{sor.k}:{sor.sigmas:g}`")
    print()
    row("method", "removed from clean shapes", heading=True)
    methods = {"surface": Surface(), "sor": Sor(), "radius": Radius(), "feature-sum": paper}
    for name, method in (methods | {f"sor, tuned for {name} 3": tuned[name, 3][0] for name in NOISES}).items():
        shares = np.array([[(method(cloud) > 0).mean() for cloud in clouds]])
        row(name, "{:.2%} [{:.2%}, {:.2%}]".format(shares.mean(), *bootstrap(shares)))


def scans(folder, tuned):
    """Mean F1 over the five levels, and the share removed from each scan as it is."""
    headings = [f"{what}, {method}" for what in (*NOISES, "removed as is") for method in ("surface", "sor")]
    row("scan", "points", *headings, heading=True)
    table = []
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in io.SUFFIXES):
        scan = io.read(path)
        cloud = scan.points[scan.valid] - scan.points[scan.valid].mean(axis=0)
        cloud /= np.linalg.norm(cloud, axis=1).max()
        figures = np.zeros((2, 2))
        for (at, name), level in product(enumerate(NOISES), range(1, 6)):
            pairs = noisy([cloud] * max(1, 5000 // len(cloud)), NOISES[name], level, seed=2)
            figures[at] += [f1(tally(method, pairs).sum(axis=1)) / 5 for method in (Surface(), tuned[name, level][0])]
        table.append([*figures.ravel(), *((method(cloud) > 0).mean() for method in (Surface(), Sor()))])
        row(path.name, f"{len(cloud):,}", *map(format, table[-1], [".3f"] * 4 + [".1%"] * 2))
    row("mean", "", *map(format, np.mean(table, axis=0), [".3f"] * 4 + [".1%"] * 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=500, help="test shapes; 0 leaves them out")
    parser.add_argument("--scans", type=Path, help="a folder of real scans")
    parser.add_argument("--model", default="default", help="for feature-sum")
    arguments = parser.parse_args()
    data = open_clouds("modelnet40")
    training = data.split("train").elements[-HELD_OUT:].numpy()
    tuned = {(name, level): tune(noisy(training, NOISES[name], level, 0)) for name in NOISES for level in range(1, 6)}
    if arguments.limit:
        clouds = data.split("test").sample(arguments.limit, 0).elements.numpy()
        shapes(clouds, tuned, FeatureSum(open_model(arguments.model)))
        print()
    if arguments.scans:
        scans(arguments.scans, tuned)


if __name__ == "__main__":
    main()
