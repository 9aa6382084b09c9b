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
_ANNEALING = np.geomspace(0.12, 0.01, 22)  # the widths of the robust loss
_LIFTS = (0, -0.04, 0.04, -0.1, 0.1, -0.2, 0.2, -0.4, 0.4)  # along the axis, in median ranges


@dataclass(frozen=True)
class Sensor:
    """The apex `(3,)` and the unit axis `(3,)` of a sweep's cones."""

    origin: np.ndarray
    axis: np.ndarray


def find_sensor(tree: Tree, origin: np.ndarray) -> Sensor | None:
    """The sensor, if the tree's points are a sweep.

    It is at `origin` `(3,)`, unless the points clearly fit another place better.
    """
    if len(tree.points) < _FEWEST_POINTS:
        return None
    steps = _Steps(tree)
    low, high = np.quantile(steps.spacings, [0.1, 0.9])
    if high < 2.5 * low:  # evenly dense, as no sweep is
        return None
    with np.errstate(all="ignore"):  # absurd coordinates give NaN, which fails every test
        axis = steps.flattest_axis()
        stated = steps.fit(Sensor(origin, axis), movable=False)
        places = [origin] if steps.look_swept(stated) else [np.median(steps.points, axis=0), steps.densest_place()]
        found = max((steps.fit(steps.lift(Sensor(place, axis)), movable=True) for place in places), key=steps.on_cones)
        agree = np.linalg.norm(found.origin - origin) < 0.03 * steps.reach(found)
        trusted = agree or steps.on_cones(stated) > 0.99 * steps.on_cones(found)
        ranked = (stated, found) if trusted else (found, stated)
        return next((sensor for sensor in ranked if steps.look_swept(sensor)), None)


class _Steps:
    """Unit steps from a sample of a cloud's points to their nearest neighbours."""

    def __init__(self, tree: Tree) -> None:
        rows = sample(tree, _SAMPLE)
        distances, nearest = search(tree, rows, _STEPS + 1)
        self.points, self.spacings = tree.points[rows], distances[:, -1]
        starts, ends = self.points.repeat(_STEPS, axis=0), tree.points[nearest[:, 1:].ravel()]
        self.middles, self.directions = (starts + ends) / 2, _unit(ends - starts)

    def climbs(self, sensor: Sensor) -> np.ndarray:
        """The sine of the angle between each step and the cone through it."""
        rays = _unit(self.middles - sensor.origin)
        sines = rays @ sensor.axis
        along = np.einsum("pc,pc->p", rays, self.directions)
        return (self.directions @ sensor.axis - sines * along) / np.sqrt((1 - sines**2).clip(min=1e-6))

    def on_cones(self, sensor: Sensor) -> float:
        """The share of steps that stay on their cone."""
        return float((np.abs(self.climbs(sensor)) < _TOLERANCE).mean())

    def on_rows(self, sensor: Sensor) -> float:
        """The share of steps that would stay on their row of pixels, if the sensor were an upright camera."""
        rays = _unit(self.middles - sensor.origin)
        normals = _unit(np.cross(rays, np.cross(sensor.axis, rays.mean(axis=0))))
        return float((np.abs(np.einsum("pc,pc->p", normals, self.directions)) < _TOLERANCE).mean())

    def flattest_axis(self) -> np.ndarray:
        """The axis along which the points' directions from their middle spread least."""
        rays = _unit(self.points - np.median(self.points, axis=0))
        return np.linalg.eigh(np.cov(rays.T))[1][:, 0]

    def densest_place(self) -> np.ndarray:
        """The point from which the spacing grows most steadily with the distance."""
        places = self.points[np.argsort(self.spacings)[: len(self.points) // 3 : 4]]
        ranges = np.linalg.norm(self.points - places[:, None], axis=2)
        growth = np.corrcoef(np.log(self.spacings), np.log(ranges + 0.3 * np.median(ranges)))[0, 1:]
        return places[growth.argmax()]

    def reach(self, sensor: Sensor) -> float:
        """The median range."""
        return float(np.median(np.linalg.norm(self.points - sensor.origin, axis=1)))

    def lift(self, sensor: Sensor) -> Sensor:
        """The best of a few places along the sensor's axis."""
        step = self.reach(sensor) * sensor.axis
        return max((Sensor(sensor.origin + lift * step, sensor.axis) for lift in _LIFTS), key=self.on_cones)

    def look_swept(self, sensor: Sensor) -> bool:
        """Whether the points are what a spinning lidar sees from there."""
        offsets, sideways = self.points - sensor.origin, np.linalg.svd(sensor.axis[None])[2][1:]
        elevations = np.degrees(np.arcsin((_unit(offsets) @ sensor.axis).clip(-1, 1)))
        lowest, middle, highest = np.quantile(elevations, [0.05, 0.5, 0.95])
        azimuths = np.degrees(np.arctan2(*(sideways @ offsets.T)))
        width = 5 * (np.histogram(azimuths, 72, (-180, 180))[0] > len(azimuths) / 400).sum()
        near, _, far = np.array_split(self.spacings[np.argsort(np.linalg.norm(offsets, axis=1))], 3)
        aside = sensor.origin + self.reach(sensor) * np.r_[sideways, -sideways]
        elsewhere = np.mean([self.on_cones(Sensor(origin, sensor.axis)) for origin in aside])
        is_band = abs(middle) < 30 and highest - lowest < 60 and width >= max(60, 2.5 * (highest - lowest))
        thins_out = np.quantile(far, 0.25) > 1.3 * np.quantile(near, 0.25)
        # Level ground fits any sensor that lies on it, so the fit has to be worse elsewhere.
        has_rings = self.on_cones(sensor) > max(0.2, 1.4 * elsewhere, self.on_rows(sensor))
        return bool(is_band and thins_out and has_rings)

    def fit(self, sensor: Sensor, movable: bool) -> Sensor:
        """The nearby sensor with the most steps on its cones, by Gauss-Newton under a narrowing robust loss."""
        reach = self.reach(sensor)
        changes = np.eye(6)[: 6 if movable else 3]

        def changed(start: Sensor, change: np.ndarray) -> Sensor:
            return Sensor(start.origin + reach * change[3:], _unit(start.axis + change[:3]))

        for width in _ANNEALING:
            climbs = self.climbs(sensor)
            slopes = np.stack([self.climbs(changed(sensor, 1e-5 * change)) - climbs for change in changes]) / 1e-5
            weighted = slopes / (1 + (climbs / width) ** 2) ** 2
            step = np.linalg.solve(weighted @ slopes.T + 1e-3 * np.eye(len(changes)), -weighted @ climbs)
            stride = 1.9 if width > 0.015 else 1  # reweighting makes the steps too short, until the fit is near
            sensor = changed(sensor, stride * step @ changes)
        return sensor


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...c,...c->...", vectors, vectors)).clip(min=1e-300)[..., None]
