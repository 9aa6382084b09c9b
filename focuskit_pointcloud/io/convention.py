"""Bringing a scan to what a model expects: its number of points, its up axis and the unit ball."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from focuskit.inputs import Input
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose
from focuskit_pointcloud.io import Scan

DEFAULTS: dict[str, Any] = {"points": 1024, "up": "y", "normalisation": "unit-ball"}
_BULK = 0.85  # the share of points, nearest the middle, that is taken to be the object
_LINK = 0.35  # a gap wider than this, in radii of the bulk, cuts a point off from the object

# Rotations, never mirrorings, that turn each axis into y.
_TO_Y = {
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
    "-y": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "-z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
}


def to_input(scan: Scan, convention: Mapping[str, Any], seed: int = 0, up: str | None = None) -> Input:
    """A seeded sample of the scan's valid points, upright in the unit ball."""
    convention, up = {**DEFAULTS, **convention}, up or scan.up or "y"
    points, rows = scan.sample(convention["points"], np.random.default_rng(seed))
    if not len(points):
        raise FocuskitError("a cloud has no points with finite coordinates")
    elements, far = normalise(turn_up(points, up, convention["up"]))
    notes = [f"{up} is up", *scan.notes(convention["points"])]
    notes += [f"{far.sum()} far points drawn in to the object's edge"] * bool(far.any())
    invalid = int((~scan.valid).sum())
    return Input(torch.from_numpy(elements), torch.from_numpy(rows), len(scan.points), invalid, tuple(notes))


def turn_up(points: np.ndarray, up: str, target: str = "y") -> np.ndarray:
    """The points turned so that their axis `up` becomes `target`."""
    return points @ np.transpose(choose("up axis", up, _TO_Y)) @ choose("up axis", target, _TO_Y)


def normalise(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Float32 points with the object's centroid at 0 and its largest radius 1, and which were far.

    Far points have no say in centre or scale. They are drawn in to the unit sphere, where the
    model still sees them as outliers but their distance cannot swamp its features.
    """
    points = points - np.median(points, axis=0)
    attached = _attached(points)
    points = points - points[attached].mean(axis=0)
    radii = np.linalg.norm(points, axis=1, keepdims=True)
    reach = radii[attached].max()
    if not reach:
        raise FocuskitError("all points lie at one place")
    return (points / radii.clip(min=reach)).astype(np.float32), radii[:, 0] > reach


def _attached(points: np.ndarray) -> np.ndarray:
    """The bulk of the points around the origin, and all that a chain of short steps reaches from it."""
    radii = np.linalg.norm(points, axis=1)
    bulk = np.quantile(radii, _BULK, method="higher") or radii.max()
    attached = radii <= bulk
    front = attached & (radii >= (1 - _LINK) * bulk)
    while front.any() and not attached.all():
        outer = np.flatnonzero(~attached)
        gaps = torch.cdist(torch.from_numpy(points[outer]), torch.from_numpy(points[front])).amin(dim=1).numpy()
        front = np.zeros_like(front)
        front[outer[gaps <= _LINK * bulk]] = True
        attached |= front
    return attached
