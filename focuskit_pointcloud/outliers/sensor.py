"""Recognising one sweep of a spinning lidar, and finding where its sensor stood.

Each beam draws a cone about the spin axis, so the step from a point to its neighbour mostly keeps the elevation. The
sensor is the apex and axis under which most steps do. Nothing here depends on the unit, the up axis or the row order.
"""

from dataclasses import dataclass

import numpy as np

from focuskit_pointcloud.outliers.tree import Tree, sample, search

_FEWEST_POINTS = 2000
_SAMPLE = 1500
_STEPS = 4  # from each sampled point
_TOLERANCE = 0.04  # the sine of the angle by which a step may leave its cone
_STEEP = 0.07  # the sine of an elevation at which a level step can leave its cone
_ANNEALING = np.geomspace(0.12, 0.01, 22)  # the widths of the robust loss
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

    def on_cones(self, sensor: Sensor) -> float:
        """The share of steps that stay on their cone."""
        return float((np.abs(self.climbs(sensor)) < _TOLERANCE).mean())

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
    if np.quantile(spacings, 0.9) < 2.5 * np.quantile(spacings, 0.1):  # evenly dense, as no sweep is
        return None
    starts, ends = points.repeat(_STEPS, axis=0), tree.points[nearest[:, 1:].ravel()]
    steps, middle = _Steps((starts + ends) / 2, _unit(ends - starts)), np.median(points, axis=0)

    def fits(sensor: Sensor) -> bool:
        return _is_band(points, sensor) and _thins_out(points, spacings, sensor) and _has_rings(steps, sensor)

    with np.errstate(all="ignore"):  # absurd coordinates give NaN, which fails every test
        axis = np.linalg.eigh(np.cov(_unit(points - middle).T))[1][:, 0]
        stated = _fit(steps, Sensor(origin, axis), movable=False)
        places = [origin] if fits(stated) else [origin, middle, _densest_place(points, spacings)]
        fitted = [_fit(steps, _lift(steps, Sensor(place, axis)), movable=True) for place in places]
        found = max(filter(fits, fitted), key=steps.on_cones, default=None)
        if found is None or not fits(stated):
            return stated if fits(stated) else found
        agree = np.linalg.norm(found.origin - origin) < 0.04 * _reach(steps, found)
        return stated if agree or steps.on_cones(stated) > 0.995 * steps.on_cones(found) else found


def _densest_place(points: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """The point from which the spacing grows most steadily with the distance."""
    places = points[np.argsort(spacings)[: len(points) // 3 : 4]]
    ranges = np.linalg.norm(points - places[:, None], axis=2)
    return places[np.corrcoef(np.log(spacings), np.log(ranges + 0.3 * np.median(ranges)))[0, 1:].argmax()]


def _lift(steps: _Steps, sensor: Sensor) -> Sensor:
    """The best of a few places along the sensor's axis."""
    shift = _reach(steps, sensor) * sensor.axis
    return max((Sensor(sensor.origin + lift * shift, sensor.axis) for lift in _LIFTS), key=steps.on_cones)


def _fit(steps: _Steps, sensor: Sensor, movable: bool) -> Sensor:
    """The nearby sensor with the most steps on its cones, by Gauss-Newton under a narrowing robust loss."""
    reach, changes = _reach(steps, sensor), np.eye(6)[: 6 if movable else 3]

    def changed(start: Sensor, change: np.ndarray) -> Sensor:
        return Sensor(start.origin + reach * change[3:], _unit(start.axis + change[:3]))

    for width in _ANNEALING:
        climbs = steps.climbs(sensor)
        slopes = np.stack([steps.climbs(changed(sensor, 1e-5 * change)) - climbs for change in changes]) / 1e-5
        weighted = slopes / (1 + (climbs / width) ** 2) ** 2
        move = np.linalg.solve(weighted @ slopes.T + 1e-3 * np.eye(len(changes)), -weighted @ climbs)
        stride = 1.9 if width > 0.015 else 1  # reweighting makes the moves too short, until the fit is near
        sensor = changed(sensor, stride * move @ changes)
    return sensor


def _is_band(points: np.ndarray, sensor: Sensor) -> bool:
    """Whether the points fill a band about the horizon that is much wider than a camera's picture."""
    rays, sideways = _unit(points - sensor.origin), np.linalg.svd(sensor.axis[None])[2][1:]
    lowest, middle, highest = np.quantile(np.degrees(np.arcsin((rays @ sensor.axis).clip(-1, 1))), [0.05, 0.5, 0.95])
    azimuths = np.degrees(np.arctan2(*(sideways @ rays.T)))
    width = 5 * (np.histogram(azimuths, 72, (-180, 180))[0] > len(azimuths) / 400).sum()
    return bool(abs(middle) < 30 and highest - lowest < 60 and width >= max(60, 2.5 * (highest - lowest)))


def _thins_out(points: np.ndarray, spacings: np.ndarray, sensor: Sensor) -> bool:
    """Whether far points are sparser than near ones. The lower quartile keeps snow from counting."""
    near, _, far = np.array_split(spacings[np.argsort(np.linalg.norm(points - sensor.origin, axis=1))], 3)
    return bool(np.quantile(far, 0.25) > 1.3 * np.quantile(near, 0.25))


def _has_rings(steps: _Steps, sensor: Sensor) -> bool:
    """Whether the steps keep to the cones, better than to a camera's rows and than they would if turned sideways."""
    chosen = np.abs(_unit(steps.middles - sensor.origin) @ sensor.axis) > _STEEP
    if chosen.mean() < 0.05:
        return False
    steep = _Steps(steps.middles[chosen], steps.directions[chosen])
    upwards = np.outer(steep.directions @ sensor.axis, sensor.axis)
    turned = _Steps(steep.middles, upwards + np.cross(sensor.axis, steep.directions))
    return steep.on_cones(sensor) > max(0.25, 2.5 * turned.on_cones(sensor), steep.on_rows(sensor))


def _reach(steps: _Steps, sensor: Sensor) -> float:
    return float(np.median(np.linalg.norm(steps.middles - sensor.origin, axis=1)))


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c->...", left, right)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors)).clip(min=1e-300)[..., None]
