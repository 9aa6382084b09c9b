"""F1 of the outlier methods on real falling snow, and what they remove from clear sweeps.

python -m benchmarks.accuracy.snow --data FOLDER

FOLDER holds `wads/`, `semantickitti/` and `files/kitti_000008.bin`. Nothing that is scored here was trained on.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import tables
from benchmarks.accuracy.outliers import PAGE, RESULTS, count, estimate, f1, method_table, neighbour_distances, summary
from benchmarks.train import snow_sweeps as sweeps
from benchmarks.train.outliers_network import UNLABELLED
from focuskit_pointcloud import io
from focuskit_pointcloud.outliers import Auto, Dror, Dsor, Sor
from focuskit_pointcloud.outliers.neighbours import Neighbours


def tune(points, labels):
    """The SOR, DROR and DSOR with the best F1 on the labelled points of a sweep."""
    known, distances = labels != UNLABELLED, neighbour_distances(points, 16)
    ranges, truth, found = np.linalg.norm(points[known], axis=1), labels[known] == 1, {}
    for k in 1, 2, 3, 4, 8, 16:
        means, reach = distances[:, :k].mean(axis=1), distances[known, k - 1]
        for sigmas in -0.5, -0.25, 0.0, 0.5, 1.0, 2.0:
            found[Sor(k, sigmas)] = means[known] > means.mean() + sigmas * means.std(ddof=1)
        for growth in np.geomspace(0.02, 0.5, 24).round(3).tolist():
            found[Dsor(k, 0.0, growth)] = means[known] > means.mean() * growth * ranges
        for degrees, least in product(np.geomspace(0.2, 6, 24).round(2).tolist(), (0.04, 0.1)):
            found[Dror(k, degrees, least)] = reach > np.maximum(np.radians(degrees) * ranges, least)
    ranked = sorted(found, key=lambda method: -f1(count(found[method], truth)))
    return {kind.keyword: next(method for method in ranked if isinstance(method, kind)) for kind in (Sor, Dror, Dsor)}


def by_sector(methods, chosen, move=lambda points: points):
    """For each method, the hits, flagged points, flakes and labelled points of every sector of every sweep."""
    counts = {name: [] for name in methods}
    for points, labels in chosen:
        cloud, sectors = Neighbours(move(points)), np.where(labels == UNLABELLED, -1, sweeps.sectors(points))
        masks = [sectors == sector for sector in np.unique(sectors[sectors >= 0])]
        for name, method in methods.items():
            found = method.score(cloud)[cloud.inverse] > 0
            counts[name] += [[*count(found[mask], labels[mask] == 1), mask.sum()] for mask in masks]
    return {name: np.transpose(rows) for name, rows in counts.items()}


def measure(data):
    rng, real = np.random.default_rng(1), sweeps.snowy(data / "wads")
    methods = {"default": Auto()} | tune(*sweeps.only("training", *real[6]))
    held, snow = [sweeps.only("test", *sweep) for sweep in real], sweeps.flakes(real, "test")
    highway = [sweeps.clear(path) for path in sorted((data / "semantickitti").glob("01_*.npz"))]
    frame = io.read(data / "files/kitti_000008.bin").points

    def to_map(points):
        return (Rotation.random(rng=rng).apply(points) + np.array([665187, 5648349, 240])).round(2)

    snowy = {
        "held-out sectors": (held,),
        "fewer beams, first returns": ([sweeps.coarser(*sweep, 6, 1, True) for sweep in held[::3]],),
        "turned, moved, rounded": (held[::4], to_map),
        "cropped at 25 m": ([sweeps.cropped(*sweep, 25) for sweep in held[::3]],),
        "thinned to 15 cm voxels": ([sweeps.in_voxels(*sweep, 0.15) for sweep in held[::3]],),
        "on a highway": ([sweeps.with_snow(rng, *sweep, snow, copies) for copies in (1, 10) for sweep in highway],),
        "in simulated scenes": ([sweeps.with_snow(rng, *sweeps.simulated(rng), snow, 5) for _ in range(8)],),
    }
    result = {"methods": {name: method.name for name, method in methods.items()}, "flakes": {}, "f1": {}}
    for name, (chosen, *move) in snowy.items():
        name = f"{name} ({len(chosen)})"
        result["flakes"][name] = sum(int((labels == 1).sum()) for _, labels in chosen)
        result["f1"][name] = {key: summary(counts[:3]) for key, counts in by_sector(methods, chosen, *move).items()}
    clear = [*highway, (frame, np.zeros(len(frame), np.int8))]
    removed = {key: estimate(counts, lambda n: n[1] / n[3]) for key, counts in by_sector(methods, clear).items()}
    return result | {"removed": {f"removed from clear KITTI ({len(clear)})": removed}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="without it, the table is written from the stored result")
    data = parser.parse_args().data
    if data:
        tables.store(RESULTS / "snow.json", measure(data))
    result = tables.load(RESULTS / "snow.json")
    tuned = ", ".join(f"`{result['methods'][name]}`" for name in ("sor", "dror", "dsor"))
    table = method_table("sweeps", result["f1"], result["removed"])
    tables.write_into(PAGE, "snow", f"{table}\nThe filters are tuned on training sectors: {tuned}.")
    print(table)


if __name__ == "__main__":
    main()
