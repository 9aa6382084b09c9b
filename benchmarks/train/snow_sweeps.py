"""Lidar sweeps with and without snow: real ones, simulated ones, and real snow moved from one into another.

A sweep is its points `(N, 3)`, in metres about the sensor with z up, and a label for each: 1 for noise, 0 for the
scene, or `UNLABELLED`.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.train.outliers_network import UNLABELLED
from benchmarks.train.outliers_scenes import hit, log_uniform

FALLING_SNOW = 110
TRAINING_CLEAR = {"000700": (0, -100, 0), "000750": (0, 0, 0)}  # two town sweeps, and where their sensors are
_SECTORS = np.array(["validation", "training", "training", "test", "training", "training"] * 3)


def snowy(folder):
    """The WADS sweeps of a folder, with distinct points."""
    files = [np.load(path) for path in sorted(folder.glob("*.npz"))]
    return [(file["points"].astype(float), (file["label"].ravel() == FALLING_SNOW).astype(np.int8)) for file in files]


def clear(path, origin=(0, 0, 0)):
    """A SemanticKITTI sweep."""
    points = np.load(path)["points"].astype(float) - origin
    return points, np.zeros(len(points), np.int8)


def polar(points):
    """Azimuths and elevations in degrees, and ranges."""
    ranges = np.linalg.norm(points, axis=1)
    return np.degrees(np.arctan2(points[:, 1], points[:, 0])), np.degrees(np.arcsin(points[:, 2] / ranges)), ranges


def towards(azimuths, elevations):
    """Unit vectors."""
    turn, rise = np.radians(azimuths), np.radians(elevations)
    return np.c_[np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]


def sectors(points):
    """Which of the 18 sectors of 20 degrees each point is in."""
    return ((polar(points)[0] + 180) // 20).astype(int) % 18


def in_split(points, split):
    """Which points are in the sectors for `training`, `validation` or `test`. They are the same in every sweep."""
    return _SECTORS[sectors(points)] == split


def only(split, points, labels):
    """The sweep with labels in one split's sectors alone."""
    return points, np.where(in_split(points, split), labels, UNLABELLED).astype(np.int8)


def flakes(sweeps, split):
    """The snow in one split's sectors of each sweep."""
    return [points[(labels == 1) & in_split(points, split)] for points, labels in sweeps]


def coarser(points, labels, beams, columns, single):
    """A WADS sweep with every `beams`-th beam and every `columns`-th firing, and if `single` only first returns."""
    azimuths, elevations, ranges = polar(points)
    beam, column = np.round((elevations + 0.04) / 0.168).astype(int), np.floor((azimuths + 180.01) / 0.2).astype(int)
    sparse = (elevations < -6.5) | (elevations > 2.5)  # the beams there are a degree or more apart already
    rows = np.flatnonzero((sparse | (beam % beams == 0)) & (column % columns == 0))
    if single:
        rows = rows[np.argsort(ranges[rows])]
        rows = rows[np.unique(beam[rows] * 2000 + column[rows], return_index=True)[1]]
    return points[rows], labels[rows]


def cropped(points, labels, reach):
    """The sweep within a range."""
    kept = np.linalg.norm(points, axis=1) < reach
    return points[kept], labels[kept]


def in_voxels(points, labels, size):
    """The sweep with one point of each cube of this size."""
    cells = np.floor(points / size).astype(int) @ [1, 2**20, 2**40]
    rows = np.unique(cells, return_index=True)[1]
    return points[rows], labels[rows]


def with_snow(rng, points, labels, snow, copies, scale=1.0, hidden=1.0):
    """The sweep with `copies` turned, raised and scaled sets of real flakes, each flake moved onto a beam.

    A flake that would lie behind the scene is left out. The share `hidden` of the flakes hide what their ray met.
    """
    _, elevations, ranges = polar(points)
    directions, reach = [], []
    for _ in range(int(np.ceil(copies))):
        chosen = snow[rng.integers(len(snow))]
        turn, rise, far = polar(chosen[rng.random(len(chosen)) < copies / np.ceil(copies)])
        directions.append(towards(turn + rng.uniform(0, 360), rise + 2 + rng.choice(elevations)))
        reach.append(far * scale)
    directions, reach = np.concatenate(directions), np.concatenate(reach)
    angles, rays = KDTree(points / ranges[:, None], balanced_tree=False).query(directions, distance_upper_bound=0.04)
    directions, reach, angles, rays = (values[np.isfinite(angles)] for values in (directions, reach, angles, rays))
    on_ray = angles < 0.006
    in_sky = ~on_ray & (np.abs(polar(directions)[1] - elevations[rays]) < 0.3)
    first = np.isin(np.arange(len(rays)), np.unique(rays, return_index=True)[1])
    on_ray &= first & (reach < 0.93 * ranges[rays])
    directions = np.where(
        on_ray[:, None], points[rays] / ranges[rays, None], towards(polar(directions)[0], elevations[rays])
    )
    added = (directions * reach[:, None])[on_ray | (in_sky & (reach < 0.93 * ranges[rays]))]
    seen = np.ones(len(points), bool)
    seen[rays[on_ray & (rng.random(len(rays)) < hidden)]] = False
    return np.r_[points[seen], added], np.r_[labels[seen], np.ones(len(added), np.int8)]


def with_strays(rng, points, labels):
    """The sweep with points strewn through its space, or with Gaussian clusters on its scene."""
    radius = np.quantile(np.linalg.norm(points, axis=1), 0.99)
    if rng.random() < 0.5:
        count = int(len(points) * log_uniform(rng, 0.002, 0.06))
        azimuths = rng.choice(polar(points)[0], count) + rng.normal(0, 10, count)
        added = towards(azimuths, np.degrees(np.arcsin(rng.uniform(-1, 1, count))))
        added *= radius * rng.uniform(0.7, 1.5) * rng.random((count, 1)) ** (1 / 3)
    else:
        counts = (len(points) * log_uniform(rng, 0.003, 0.12, rng.integers(1, 4))).astype(int)
        sigma = radius * log_uniform(rng, 0.02, 0.2)
        added = np.concatenate([rng.choice(points) + sigma * rng.normal(size=(count, 3)) for count in counts])
    return np.r_[points, added], np.r_[labels, np.ones(len(added), np.int8)]


def simulated(rng, width=360):
    """A clear street, wood or hall within `width` degrees, seen by a tilted lidar of 16 to 128 beams."""
    beams, step = rng.choice([16, 32, 32, 64, 64, 128]), rng.choice([0.1, 0.2, 0.2, 0.35])
    rises = np.linspace(-rng.uniform(12, 30), rng.uniform(2, 20), beams)
    if rng.random() < 0.4:  # beams crowd about the horizon
        rises = np.r_[np.linspace(-25, -7, beams // 6), np.linspace(-6, 2, beams * 3 // 4), np.linspace(3, 15, 5)]
    turns = np.arange(-width / 2, width / 2, max(step, 0.2 * beams / 128))
    azimuths = (turns[:, None] + rng.uniform(0, step, len(rises)) * rng.integers(2)).ravel()
    own = towards(azimuths, np.tile(rises, len(turns)))
    directions = Rotation.from_euler("xy", rng.normal(0, 2.5, 2), degrees=True).apply(own)
    origin, nearest = np.array([0, 0, log_uniform(rng, 0.6, 3)]), log_uniform(rng, 2, 10)
    depth = np.where(directions[:, 2] < 0, origin[2] / np.abs(directions[:, 2]), np.inf)
    depth *= 1 + np.abs(rng.normal(size=len(depth))) * log_uniform(rng, 0.001, 0.04) / origin[2]  # grass
    if rng.random() < 0.12:
        walls = log_uniform(rng, 2, 15, 3) * [1, 1, 0.4] / np.abs(directions).clip(min=1e-9)
        depth = np.minimum(depth, walls.min(axis=1))
    for _ in range(int(width * log_uniform(rng, 0.1, 0.5))):
        kind, half, height = _thing(rng)
        turn, away = rng.uniform(-width / 2, width / 2), log_uniform(rng, nearest, 70) + half[:2].max()
        centre, margin = away * towards(turn, 0)[0] + [0, 0, height], np.degrees(1.5 * half[:2].max() / away) + 2
        rays = slice(*(len(rises) * np.searchsorted(turns, [turn - margin, turn + margin])))
        rotation = Rotation.from_euler("zx", [rng.uniform(0, 7), rng.normal(0, 0.04)]).as_matrix()
        depth[rays] = np.minimum(depth[rays], hit(rng, origin, directions[rays], kind, centre, half, rotation))
    seen = (depth < rng.uniform(50, 200)) & (rng.random(len(depth)) < rng.uniform(0.75, 1))
    ranges = depth[seen] + rng.normal(size=seen.sum()) * log_uniform(rng, 0.005, 0.03)
    return own[seen] * ranges[:, None], np.zeros(seen.sum(), np.int8)


def _thing(rng):
    """The kind of a solid, its half sizes and the height of its centre."""
    kind, half, lift = [
        ("box", (2.1, 0.9, 0.75), 0),  # a car
        ("box", (6, 5, 4), 0),  # a house
        ("box", (0.05, 0.05, 3), 0),  # a pole
        ("ball", (0.2, 0.2, 5), -2),  # a trunk
        ("ball", (0.25, 0.2, 0.9), 0),  # a person
        ("box", (0.35, 0.02, 0.35), 2),  # a sign
        ("box", (5, 0.015, 0.015), rng.uniform(0.5, 5)),  # a wire or a rail
        ("foliage", (0.9, 0.9, 0.8), -0.3),  # a bush
        ("foliage", (2, 2, 2), 1.5),  # a crown
    ][rng.integers(9)]
    half = np.array(half) * log_uniform(rng, 0.6, 1.5, 3)
    return kind, half, half[2] + lift
