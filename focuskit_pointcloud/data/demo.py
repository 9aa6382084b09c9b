"""Shapes made from boxes and turned profiles, so that everything runs without a download.

The classes are ten of ModelNet40's, in its pose, so a model trained there can be tried on them.
"""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike

from focuskit.data.dataset import Split
from focuskit.data.samples import Samples
from focuskit_pointcloud.corruptions.space import in_unit_ball, rotation
from focuskit_pointcloud.data.base import POINTS, CloudDataset

Draw = Callable[[float, float], float]
_PER_CLASS = {"train": 40, "test": 8}
_CUBE = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
_SIDES = np.array([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]])


def _box(centre: ArrayLike, size: ArrayLike) -> np.ndarray:
    """Like every part, quadrilaterals `(Q, 4, 3)`."""
    return (_CUBE * size + centre)[_SIDES]


def _turned(*profile: tuple[float, float]) -> np.ndarray:
    """A line through `(radius, height)` pairs, turned about the y axis."""
    (radius, height), angle = np.array(profile).T[..., None], np.linspace(0, 2 * np.pi, 25)
    grid = np.stack([radius * np.cos(angle), height + 0 * angle, radius * np.sin(angle)], axis=2)
    return np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2).reshape(-1, 4, 3)


def _on_legs(width: float, depth: float, height: float, leg: float) -> list[np.ndarray]:
    corners = [(x * (width - leg) / 2, height / 2, z * (depth - leg) / 2) for x in (-1, 1) for z in (-1, 1)]
    return [_box((0, height, 0), (width, leg, depth)), *(_box(corner, (leg, height, leg)) for corner in corners)]


def _table(u: Draw) -> list[np.ndarray]:
    return _on_legs(u(1.4, 2), u(0.8, 1.1), u(0.6, 0.9), u(0.05, 0.09))


def _chair(u: Draw) -> list[np.ndarray]:
    side, seat, back, leg = u(0.85, 1), u(0.8, 1), u(0.8, 1.1), u(0.06, 0.1)
    return [*_on_legs(side, side, seat, leg), _box((0, seat + back / 2, side / 2), (side, back, leg))]


def _sofa(u: Draw) -> list[np.ndarray]:
    width, depth, back, arm = u(1.8, 2.4), u(0.8, 1), u(0.7, 0.9), u(0.5, 0.62)
    arms = [_box((x * width / 2, arm / 2, 0), (0.2, arm, depth)) for x in (-1, 1)]
    return [_box((0, 0.2, 0), (width, 0.4, depth)), _box((0, back / 2, depth / 2 - 0.1), (width, back, 0.2)), *arms]


def _bookshelf(u: Draw) -> list[np.ndarray]:
    width, height, depth = u(0.8, 1.3), u(1.6, 2.1), u(0.25, 0.4)
    shelves = [_box((0, y, 0), (width, 0.03, depth)) for y in np.linspace(0, height, int(u(5, 8)))]
    sides = [_box((x * width / 2, height / 2, 0), (0.03, height, depth)) for x in (-1, 1)]
    return [*shelves, *sides, _box((0, height / 2, depth / 2), (width, height, 0.02))]


def _laptop(u: Draw) -> list[np.ndarray]:
    width, depth = u(1.3, 1.6), u(0.9, 1.1)
    screen = _box((0, depth / 2, 0), (width, depth, 0.03)) @ rotation(np.array([-u(0, 0.4), 0, 0]))
    return [_box((0, 0, -depth / 2), (width, 0.06, depth)), screen]


def _stairs(u: Draw) -> list[np.ndarray]:
    width, rise, run = u(0.8, 1.4), u(0.16, 0.2), u(0.22, 0.3)
    return [_box((0, step * rise, step * run), (width, rise, run)) for step in range(int(u(7, 13)))]


def _bottle(u: Draw) -> list[np.ndarray]:
    body, neck, shoulder = u(0.22, 0.32), u(0.07, 0.1), u(1.1, 1.35)
    return [_turned((0, 0), (body, 0), (body, shoulder), (neck, shoulder + u(0.2, 0.35)), (neck, 2), (0, 2))]


def _bowl(u: Draw) -> list[np.ndarray]:
    depth = u(0.6, 0.9)
    return [_turned(*((np.sin(angle), -depth * np.cos(angle)) for angle in np.linspace(0, u(1.3, 1.6), 8)))]


def _cone(u: Draw) -> list[np.ndarray]:
    return [_turned((0, 0), (u(0.5, 0.8), 0), (u(0, 0.06), u(1.5, 2)))]


def _lamp(u: Draw) -> list[np.ndarray]:
    foot, shade, rim = u(0.2, 0.35), u(0.4, 0.6), u(1.1, 1.4)
    return [_turned((0, 0), (foot, 0), (0.04, 0.1), (0.04, 1.7)), _turned((shade, rim), (shade * u(0.4, 0.7), 1.9))]


_SHAPES = (_bookshelf, _bottle, _bowl, _chair, _cone, _lamp, _laptop, _sofa, _stairs, _table)


def _sample_surface(quads: np.ndarray, random: np.random.Generator) -> np.ndarray:
    triangles = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
    areas = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
    chosen = triangles[random.choice(len(areas), POINTS, p=areas / areas.sum())]
    return np.einsum("nc,ncd->nd", random.dirichlet(np.ones(3), POINTS), chosen)


class Demo(CloudDataset):
    """400 training and 80 test shapes, the same on every run."""

    title = "demo shapes"
    classes = tuple(shape.__name__.lstrip("_") for shape in _SHAPES)

    def read(self, name: Split) -> Samples:
        random = np.random.default_rng(list(_PER_CLASS).index(name))
        labels = torch.arange(len(_SHAPES)).repeat(_PER_CLASS[name])
        surfaces = (np.concatenate(_SHAPES[label](random.uniform)) for label in labels.tolist())
        clouds = np.stack([in_unit_ball(_sample_surface(surface, random)) for surface in surfaces])
        return Samples(torch.from_numpy(clouds).float(), labels)
