"""Precision, recall and F1 of every outlier method, on ModelNet40 shapes and on real scans with added points.

python -m benchmarks.accuracy.outliers [--limit 500] [--scans FOLDER]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.train.outliers import HELD_OUT
from focuskit.loading import open_model
from focuskit.report.draw.tables import shown
from focuskit.results.document import Estimate
from focuskit.results.metrics import bootstrap
from focuskit_pointcloud import io
from focuskit_pointcloud.corruptions.modelnet_c import add_global, add_local
from focuskit_pointcloud.data import open_clouds
from focuskit_pointcloud.outliers import Auto, FeatureSum, Radius, Sor
from focuskit_pointcloud.outliers.neighbours import Neighbours

RESULTS = tables.RESULTS / "outliers"
PAGE = tables.DOCS / "results/outliers.md"
NOISES = {"add-local": add_local, "add-global": add_global}
KS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
SIGMAS = np.arange(-1, 6.01, 0.25)
RADII = np.geomspace(0.02, 0.4, 40)


def noisy(clouds, noise, level, seed):
    """Pairs of a cloud and the mask of its added points."""
    rng = np.random.default_rng([seed, level])
    damaged = [noise(cloud, level, rng) for cloud in clouds]
    return [(points, np.arange(len(points)) >= len(cloud)) for points, cloud in zip(damaged, clouds, strict=True)]


def neighbour_distances(points, k):
    """From each point to its k nearest others, `(N, k)`."""
    cloud = Neighbours(points)
    return cloud.query(np.arange(len(cloud)), k + 1)[0][cloud.inverse, 1:]


def tune(pairs):
    """The SOR and the radius filter with the best F1 on these clouds."""
    distances = [neighbour_distances(points, max(KS)) for points, _ in pairs]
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


def summary(counts):
    """Precision, recall, F1 and its interval, from the counts `(3, groups)` of groups that are resampled whole."""
    hits, flagged, added = counts.sum(axis=1)
    figures = {"precision": hits / max(flagged, 1), "recall": hits / added}
    return {name: round(value, 4) for name, value in figures.items()} | estimate(counts, f1)


def estimate(values, statistic=lambda means: means[0]):
    """A statistic of the row means of `(rows, groups)`, with its bootstrap interval."""
    interval = [round(end, 5) for end in bootstrap(values, statistic)]
    return {"value": round(statistic(values.mean(axis=1)), 5), "interval": interval}


def shapes(clouds, tuned, paper):
    """Each method's figures under each noise, and the share that it removes from clean shapes."""
    rows = {}
    for name, level in product(NOISES, (1, 3, 5)):
        pairs, (sor, radius) = noisy(clouds, NOISES[name], level, seed=1), tuned[name, level]
        methods = {"default": Auto(), "sor": sor, "radius": radius, "feature-sum": paper}
        rows[f"{name} {level}"] = {
            key: {"method": method.name} | summary(tally(method, pairs)) for key, method in methods.items()
        }
    methods = {"default": Auto(), "sor": Sor(), "radius": Radius(), "feature-sum": paper}
    removed = {key: np.array([[(method(cloud) > 0).mean() for cloud in clouds]]) for key, method in methods.items()}
    return {"shapes": len(clouds), "f1": rows, "removed": {key: estimate(shares) for key, shares in removed.items()}}


def scans(folder, tuned):
    """For the default and for SOR on each scan: mean F1 over the five levels, and the share removed as it is."""
    found = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in io.SUFFIXES):
        scan = io.read(path)
        cloud = scan.points[scan.valid] - scan.points[scan.valid].mean(axis=0)
        cloud /= np.linalg.norm(cloud, axis=1).max()
        figures = {name: np.zeros(2) for name in NOISES}
        for name, level in product(NOISES, range(1, 6)):
            pairs = noisy([cloud] * max(1, 5000 // len(cloud)), NOISES[name], level, seed=2)
            figures[name] += [f1(tally(method, pairs).sum(axis=1)) / 5 for method in (Auto(), tuned[name, level][0])]
        figures["removed"] = np.array([(method(cloud) > 0).mean() for method in (Auto(), Sor())])
        found[path.name] = {"points": len(cloud)} | {name: pair.round(4).tolist() for name, pair in figures.items()}
    return found


def method_table(heading, f1_rows, removed_rows):
    """A column for each method, with rows of F1 and then rows of the share removed."""
    rows = []
    for style, part in (".3f", f1_rows), (".2%", removed_rows):
        rows += [[name, *(shown(Estimate(**cell), style) for cell in cells.values())] for name, cells in part.items()]
    return tables.markdown(dict.fromkeys([heading, *next(iter(f1_rows.values()))], ""), rows)


def publish():
    """Write the tables from the stored results."""
    stored = tables.load(RESULTS / "shapes.json")
    removed = {f"removed from {stored['shapes']} clean shapes": stored["removed"]}
    tables.write_into(PAGE, "shapes", method_table("noise and level", stored["f1"], removed))
    stored, rows = tables.load(RESULTS / "scans.json"), {}
    for name in *NOISES, "removed":
        default, sor = np.array([scan[name] for scan in stored.values()]).T
        rows[name] = {"default": estimate(default[None]), "sor": estimate(sor[None])}
    removed = {"removed from the scans as they are": rows.pop("removed")}
    tables.write_into(PAGE, "scans", method_table(f"mean of {len(stored)} scans", rows, removed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=500, help="test shapes; 0 leaves them out")
    parser.add_argument("--scans", type=Path, help="a folder of real scans")
    parser.add_argument("--model", default="default", help="for feature-sum")
    arguments = parser.parse_args()
    data = open_clouds("modelnet40")
    training = data.split("train").elements[-HELD_OUT:].numpy()
    tuned = {(name, level): tune(noisy(training, NOISES[name], level, 0)) for name in NOISES for level in range(1, 6)}
    if arguments.scans:
        tables.store(RESULTS / "scans.json", scans(arguments.scans, tuned))
    if arguments.limit:
        clouds = data.split("test").sample(arguments.limit, 0).elements.numpy()
        tables.store(RESULTS / "shapes.json", shapes(clouds, tuned, FeatureSum(open_model(arguments.model))))
    publish()


if __name__ == "__main__":
    main()
