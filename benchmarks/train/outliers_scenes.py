"""Simulated scans and the noise that the outlier scorer learns to find."""

import numpy as np
from scipy.spatial.transform import Rotation


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def scan(rng, rays=1800):
    """Ground, boxes, poles, ellipsoids and foliage, seen by one to three noisy range scanners."""
    outdoors, slender = rng.random() < 0.45, rng.choice([0.2, 0.2, 0.2, 1])
    solids = []
    for _ in range(rng.integers(1, 12)):
        kind = rng.choice(["box", "ball", "foliage"], p=[0.35, 0.1, 0.55] if outdoors else [0.45, 0.55, 0])
        half = log_uniform(rng, 0.08, 0.5) * log_uniform(rng, 0.6, 1.6, 3)
        if kind != "foliage" and rng.random() < slender:
            half = rng.permutation([rng.uniform(0.3, 1), *log_uniform(rng, 0.008, 0.06, 2)])
        centre = np.array([*rng.uniform(-0.8, 0.8, 2), rng.uniform(0, 0.7)])
        solids.append((kind, centre, half, Rotation.random(rng=rng).as_matrix()))
    ground, views = outdoors or (slender < 1 and rng.random() < 0.5), rng.choice([1, 1, 1, 2, 3])
    cast = rays * (1 if ground else 3 if slender < 1 else 15)
    points = np.concatenate([_view(rng, solids, ground, cast // views) for _ in range(views)])
    for _ in range(3):  # bend everything, so that few surfaces stay flat
        wave = rng.normal(size=3) * log_uniform(rng, 1, 12)
        height = rng.normal(size=3) * log_uniform(rng, 0.002, 0.3) / np.linalg.norm(wave)
        points = points + np.sin(points @ wave + rng.uniform(0, 7))[:, None] * height
    if rng.random() < 0.12:  # stored with few decimals
        level = log_uniform(rng, 0.008, 0.04)
        points = np.round(points / level) * level
    if rng.random() < 0.15:  # water and dark paint return few rays
        points = points[(points[:, 0] < rng.uniform(0, 0.7)) | (rng.random(len(points)) < log_uniform(rng, 0.03, 0.4))]
    return points if len(points) > 300 else scan(rng, rays)


def _view(rng, solids, ground, rays):
    stretch = 1 if rng.random() < 0.5 else log_uniform(rng, 1, 8)  # lidar is denser along its lines than across
    across, along = int(np.sqrt(rays / stretch)), int(np.sqrt(rays * stretch))
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, along), np.linspace(-1, 1, across)), -1).reshape(-1, 2)
    grid += rng.normal(size=grid.shape) * rng.choice([0, 0, 0.05, 0.3, 2]) * 2 / along
    turn = Rotation.from_euler("xz", [rng.uniform(0, 1.5), rng.uniform(0, 7)]).as_matrix()
    distance = log_uniform(rng, 1.5, 20)
    origin, directions = turn[:, 2] * distance + [0, 0, 0.2], np.c_[grid / distance, -np.ones(len(grid))] @ turn.T
    with np.errstate(all="ignore"):
        depth = np.where(ground & (directions[:, 2] < 0), -origin[2] / directions[:, 2], np.inf)
    for solid in solids:
        depth = np.minimum(depth, hit(rng, origin, directions, *solid))
    seen = (depth < distance + 6) & (rng.random(len(depth)) < rng.choice([1, 1, 0.9, 0.6]))
    depth, step = depth[seen], 2 / np.sqrt(rays)
    depth += rng.standard_t(rng.choice([3, 30]), len(depth)) * step * log_uniform(rng, 0.005, 0.7)
    if rng.random() < 0.25:  # stereo and structured light measure depth in steps
        level = step * log_uniform(rng, 0.3, 3)
        depth = np.round(depth / level) * level
    return origin + depth[:, None] * directions[seen]


@np.errstate(all="ignore")
def hit(rng, origin, directions, kind, centre, half, rotation):
    """How far along each direction a box, a ball or foliage is met, or infinity."""
    start, heading = (origin - centre) @ rotation / half, directions @ rotation / half
    if kind == "box":
        ends = np.stack([(-1 - start) / heading, (1 - start) / heading])
        enter, leave = ends.min(axis=0).max(axis=1), ends.max(axis=0).min(axis=1)
    else:
        a, b = (heading**2).sum(axis=1), heading @ start
        root = np.sqrt(b * b - a * (start @ start - 1))
        enter, leave = (-b - root) / a, (-b + root) / a
    if kind == "foliage":
        enter = enter + rng.exponential(half.mean() * rng.uniform(0.2, 1.2), len(enter))
    return np.where((enter < leave) & (enter > 0), enter, np.inf)


def scan_noise(rng, points):
    """Stray points and clusters around a scan that is part of a larger scene."""
    parts = [np.empty((0, 3))]
    if rng.random() < 0.55:
        reach = log_uniform(rng, 1, 40)
        count = int(log_uniform(rng, 5, min(2500, 100 * reach**2)))
        parts.append(points.mean(axis=0) + reach * rng.uniform(-1, 1, (count, 3)))
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
        sigma = log_uniform(rng, 0.12, 1.5)
        count = int(log_uniform(rng, 10, min(900, 4000 * sigma)))
        parts.append(rng.choice(points) + sigma * rng.normal(size=(count, 3)))
    if rng.random() < 0.05:
        parts.append(log_uniform(rng, 10, 1e5) * rng.normal(size=(rng.integers(1, 5), 3)))
    return np.concatenate(parts)


def vary(rng, points):
    """A shape as another sampler or a noisier scanner gives it."""
    if rng.random() < 0.12:
        return points[: int(log_uniform(rng, 20, 700))]
    if rng.random() < 0.15:
        points = points[np.unique(np.floor(points / rng.uniform(0.03, 0.08)), axis=0, return_index=True)[1]]
    if rng.random() < 0.1:
        points = points[rng.random(len(points)) < np.exp(-rng.uniform(0, 1.2) * (1 + points[:, rng.integers(3)]))]
    if rng.random() < 0.2:
        points = points + rng.normal(size=points.shape) * log_uniform(rng, 0.001, 0.015)
    return points


def shape_noise(rng, points):
    """Stray points in the unit ball and Gaussian clusters on the shape."""
    parts, draw, share = [np.empty((0, 3))], rng.random(), len(points) / 1024
    if 0.22 < draw < 0.58:
        strays = rng.normal(size=(1 + int(share * log_uniform(rng, 3, 80)), 3))
        parts.append(strays / np.linalg.norm(strays, axis=1, keepdims=True) * rng.random((len(strays), 1)) ** (1 / 3))
    if draw > 0.55:
        clusters = rng.integers(1, 8)
        for count in rng.multinomial(int(share * rng.uniform(30, 550)), np.ones(clusters) / clusters):
            parts.append(rng.choice(points) + rng.uniform(0.06, 0.14) * rng.normal(size=(count, 3)))
    return np.concatenate(parts)
