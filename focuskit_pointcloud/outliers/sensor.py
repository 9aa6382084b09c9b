"""Recognising one sweep of a spinning lidar, and finding where its sensor stood.

Each beam draws a cone about the spin axis, so the step from a point to its neighbour mostly keeps the elevation. The
sensor is the apex and axis under which most steps do. Nothing here depends on the unit, the up axis or the row order.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from focuskit_pointcloud.outliers.tree import Tree, grow, sample, search

_FEWEST_POINTS = 2000
_SAMPLE = 1500
_STEPS = 4  # from each sampled point
_TOLERANCE = 0.04  # the sine of the angle by which a step may leave its cone
_STEEP = 0.07  # the sine of an elevation at which a level step can leave its cone
_ANNEALING = np.geomspace(0.12, 0.01, 22)  # the widths of the robust loss
_HALF_ROUND = 160  # degrees, more than a depth camera sees
_GRID = np.array([shift for shift in product(range(-3, 4), repeat=2) if any(shift)])
_STRIDES = (0.4, 0.2, 0.1)  # of the grid, in median ranges
_LIFTS = (0, -0.04, 0.04, -0.1, 0.1, -0.2, 0.2, -0.4, 0.4)  # along the axis, in median ranges


@dataclass(frozen=True)
class Sensor:
    """The apex `(3,)` and the unit axis `(3,)` of a sweep's cones."""

    origin: np.ndarray
    axis: np.ndarray


@dataclass(frozen=True)
class _Steps:
    """Steps between neighbouring points, by their middles and unit directions, both `(S, 3)`."""

    middles: np.ndarray
    directions: np.ndarray

    def climbs(self, sensor: Sensor) -> np.ndarray:
        """The sine of the angle between each step and the cone through it."""
        rays = _unit(self.middles - sensor.origin)
        sines, along = rays @ sensor.axis, _dot(rays, self.directions)
        return (self.directions @ sensor.axis - sines * along) / np.sqrt((1 - sines**2).clip(min=1e-6))

    def slopes(self, sensor: Sensor) -> np.ndarray:
        """How small climbs change with the sensor's axis and then with its origin, `(S, 6)`."""
        offsets = self.middles - sensor.origin
        ranges = np.sqrt(_dot(offsets, offsets)).clip(min=1e-300)[:, None]
        rays = offsets / ranges
        sines, along = (rays @ sensor.axis)[:, None], _dot(rays, self.directions)[:, None]
        across = self.directions - along * rays
        tilting = across - np.outer(across @ sensor.axis, sensor.axis)
        moving = (along * (sensor.axis - sines * rays) + sines * across) / ranges
        return np.hstack([tilting, moving]) / np.sqrt((1 - sines**2).clip(min=1e-6))

    def on_cones(self, sensor: Sensor) -> float:
        """The share of steps that stay on their cone."""
        return float((np.abs(self.climbs(sensor)) < _TOLERANCE).mean())

    def by_chance(self, sensor: Sensor) -> float:
        """The share that would stay if each were turned sideways. On level ground, a sensor in the ground keeps all."""
        upwards = np.outer(self.directions @ sensor.axis, sensor.axis)
        return _Steps(self.middles, upwards + np.cross(sensor.axis, self.directions)).on_cones(sensor)

    def evidence(self, sensor: Sensor) -> float:
        """How many more steps stay on their cone than by chance, as a share."""
        return self.on_cones(sensor) - self.by_chance(sensor)

    def on_rows(self, sensor: Sensor) -> float:
        """The share of steps that would stay on their row of pixels, if the sensor were an upright camera."""
        rays = _unit(self.middles - sensor.origin)
        normals = _unit(np.cross(rays, np.cross(sensor.axis, rays.mean(axis=0))))
        return float((np.abs(_dot(normals, self.directions)) < _TOLERANCE).mean())


def find_sensor(tree: Tree, origin: np.ndarray) -> Sensor | None:
    """The sensor, if the tree's points are a sweep.

    It is at `origin` `(3,)`, unless the points clearly fit another place better.
    """
    if len(tree.points) < _FEWEST_POINTS:
        return None
    rows = sample(tree, _SAMPLE)
    distances, nearest = search(tree, rows, _STEPS + 1)
    points, spacings = tree.points[rows], distances[:, -1]
    if np.quantile(spacings, 0.9) <= 2.5 * np.quantile(spacings, 0.1):  # evenly dense, as no sweep is
        return None
    begins, ends = points.repeat(_STEPS, axis=0), tree.points[nearest[:, 1:].ravel()]
    steps, middle = _Steps((begins + ends) / 2, _unit(ends - begins)), np.median(points, axis=0)

    def fits(sensor: Sensor) -> bool:
        return _band(points, sensor) > 0 and _thinning(points, spacings, sensor) > 1.05 and _has_rings(steps, sensor)

    with np.errstate(all="ignore"):  # absurd coordinates give NaN, which fails every test
        axis = _level(points, middle).axis
        stated = _fit(steps, Sensor(origin, axis), movable=False)
        if fits(stated) and _band(points, stated) > _HALF_ROUND:
            found = _fit(steps, _lift(steps, stated), movable=True)
        else:
            found = _search(steps, [stated, Sensor(_densest_place(points, spacings), axis), Sensor(middle, axis)])
        if fits(stated):
            return found if fits(found) and _contradicts(steps, found, stated) else stated
        if fits(found):
            return found
        return _level(points, origin) if _is_seen_from(origin, tree, points, spacings) else None


def _is_seen_from(origin: np.ndarray, tree: Tree, points: np.ndarray, spacings: np.ndarray) -> bool:
    """Whether a cloud without clear rings is one wide view from the origin, and thins out from there above all."""
    stated = _level(points, origin)
    if _band(points, stated) <= _HALF_ROUND:
        return False
    rival = _thinning(points, spacings, _level(points, _densest_place(points, spacings)))
    return _thinning(points, spacings, stated) > max(1.3, 0.85 * rival) and _is_one_view(tree.points - origin)


def _search(steps: _Steps, starts: list[Sensor]) -> Sensor:
    """The sensor with the most evidence. The best fit from these starts is tried again from the places about it."""
    few = _Steps(steps.middles[::5], steps.directions[::5])
    best = max((_fit(few, _lift(few, start), movable=True) for start in starts), key=few.evidence)
    for stride in _STRIDES:
        shifts = stride * _reach(few, best) * _GRID @ _sideways(best.axis)
        start = max((Sensor(best.origin + shift, best.axis) for shift in shifts), key=few.evidence)
        best = max(best, _fit(few, _lift(few, start), movable=True), key=few.evidence)
    return _fit(steps, best, movable=True)


def _level(points: np.ndarray, place: np.ndarray) -> Sensor:
    """A sensor at the place, with the axis that the rays to the points least run along."""
    rays = _unit(points - place)
    return Sensor(place, np.linalg.eigh(rays.T @ rays)[1][:, 0])


def _contradicts(steps: _Steps, fitted: Sensor, stated: Sensor) -> bool:
    """Whether the fitted sensor is clearly elsewhere, and explains the steps better."""
    elsewhere = np.linalg.norm(fitted.origin - stated.origin) > 0.02 * _reach(steps, fitted)
    return bool(elsewhere and steps.evidence(stated) < 0.995 * steps.evidence(fitted))


def _densest_place(points: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """The point from which the spacing grows most steadily with the distance."""
    places = points[np.argsort(spacings)[: len(points) // 3 : 4]]
    ranges = np.linalg.norm(points - places[:, None], axis=2)
    return places[np.corrcoef(np.log(spacings), np.log(ranges + 0.3 * np.median(ranges)))[0, 1:].argmax()]


def _lift(steps: _Steps, sensor: Sensor) -> Sensor:
    """The best of a few places along the sensor's axis."""
    shift = _reach(steps, sensor) * sensor.axis
    return max((Sensor(sensor.origin + lift * shift, sensor.axis) for lift in _LIFTS), key=steps.evidence)


def _fit(steps: _Steps, sensor: Sensor, movable: bool) -> Sensor:
    """The nearby sensor with the most steps on its cones, by Gauss-Newton under a narrowing robust loss."""
    units = np.repeat([1, _reach(steps, sensor) if movable else 0], 3)
    for width in _ANNEALING:
        climbs, slopes = steps.climbs(sensor), steps.slopes(sensor) * units
        weighted = slopes.T / (1 + (climbs / width) ** 2) ** 2
        stride = 1.9 if width > 0.015 else 1  # reweighting makes the moves too short, until the fit is near
        move = stride * units * np.linalg.solve(weighted @ slopes + 1e-3 * np.eye(6), -weighted @ climbs)
        sensor = Sensor(sensor.origin + move[3:], _unit(sensor.axis + move[:3]))
    return sensor


def _band(points: np.ndarray, sensor: Sensor) -> int:
    """The width in degrees of the band about the horizon that the points fill, or 0 if they fill no such band."""
    rays, sideways = _unit(points - sensor.origin), _sideways(sensor.axis)
    lowest, middle, highest = np.quantile(np.degrees(np.arcsin((rays @ sensor.axis).clip(-1, 1))), [0.05, 0.5, 0.95])
    azimuths = np.degrees(np.arctan2(*(sideways @ rays.T)))
    width = 5 * (np.histogram(azimuths, 72, (-180, 180))[0] > len(azimuths) / 400).sum()
    return (
        int(width) if abs(middle) < 30 and highest - lowest < 60 and width >= max(30, 1.5 * (highest - lowest)) else 0
    )


def _thinning(points: np.ndarray, spacings: np.ndarray, sensor: Sensor) -> float:
    """How much wider the spacing is far away than nearby. The lowest tenth keeps snow from counting."""
    near, _, far = np.array_split(spacings[np.argsort(np.linalg.norm(points - sensor.origin, axis=1))], 3)
    return float(np.quantile(far, 0.1) / np.quantile(near, 0.1))


def _has_rings(steps: _Steps, sensor: Sensor) -> bool:
    """Whether the steps keep to the cones, better than to a camera's rows and than they would if turned sideways."""
    chosen = np.abs(_unit(steps.middles - sensor.origin) @ sensor.axis) > _STEEP
    if chosen.mean() < 0.05:
        return False
    steep = _Steps(steps.middles[chosen], steps.directions[chosen])
    return steep.on_cones(sensor) > max(0.25, 2.5 * steep.by_chance(sensor), steep.on_rows(sensor))


def _is_one_view(offsets: np.ndarray) -> bool:
    """Whether most of the points `(N, 3)` about a place are about as far from it as what the nearest other ray met."""
    directions, rows = grow(_unit(offsets))
    ranges = np.empty(len(directions.points))
    ranges[rows] = np.linalg.norm(offsets, axis=1)
    own, beside = ranges[search(directions, sample(directions, _SAMPLE), 2)[1].T]
    return bool((np.abs(beside - own) < 0.05 * own).mean() > 0.5)


def _sideways(axis: np.ndarray) -> np.ndarray:
    """Two unit vectors `(2, 3)` at right angles to the axis and to each other."""
    return np.linalg.svd(np.nan_to_num(axis)[None])[2][1:]


def _reach(steps: _Steps, sensor: Sensor) -> float:
    return float(np.median(np.linalg.norm(steps.middles - sensor.origin, axis=1)))


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c->...", left, right)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors)).clip(min=1e-300)[..., None]
