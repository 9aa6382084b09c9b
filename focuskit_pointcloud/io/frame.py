"""What a file's three coordinates mean: which way is up, and in which units they are."""

import re
from dataclasses import dataclass

import numpy as np

_NOTE = re.compile(r"focuskit up=(-?[xyz]|unknown) degrees=(no|xy|yx) z_scale=(\d[\d.e+-]*)")


@dataclass(frozen=True)
class Frame:
    """The meaning of stored coordinates.

    Attributes:
        up: the axis that points up, if the format or the file fixes it.
        degrees: `xy` if x is a longitude and y a latitude, `yx` for the reverse, and else `no`.
        z_scale: the factor that brings z to the unit of x and y, or to metres if those are degrees.
    """

    up: str | None = None
    degrees: str = "no"
    z_scale: float = 1.0

    def note(self) -> str:
        """One line of text that a converted file stores."""
        return f"focuskit up={self.up or 'unknown'} degrees={self.degrees} z_scale={self.z_scale!r}"

    def or_noted(self, text: str) -> "Frame":
        """The frame that a note within the text gives, or this one if there is no note."""
        found = _NOTE.search(text)
        if not found:
            return self
        return Frame(None if found[1] == "unknown" else found[1], found[2], float(found[3]))

    def to_lengths(self, points: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The `(N, 3)` points in one unit. Degrees become metres east and north of the middle of the cloud."""
        points = points * [1, 1, self.z_scale]
        if self.degrees != "no":
            import pyproj

            longitude, latitude = points[valid, :2].T if self.degrees == "xy" else points[valid, 1::-1].T
            middle = np.argpartition(longitude, len(longitude) // 2)[len(longitude) // 2]
            local = pyproj.Proj(proj="sterea", lon_0=longitude[middle], lat_0=latitude[middle], ellps="WGS84")
            points[valid, 0], points[valid, 1] = local(longitude, latitude)
        return points


def could_be_degrees(points: np.ndarray, order: str) -> bool:
    """Whether the first two of `(N, 3)` coordinates lie within the ranges of longitude and latitude."""
    longitude, latitude = points.T[:2] if order == "xy" else points.T[1::-1]
    return bool(np.abs(longitude).max() <= 360 and np.abs(latitude).max() <= 90)


def undeclared_degrees(points: np.ndarray) -> str:
    """The order of longitude and latitude in `(N, 3)` points that can only be degrees beside metres, or `no`.

    Taken as lengths, such points are a thread: hundreds of times as high as wide, and far from the origin.
    """
    plan = points[:: 1 + len(points) // 4096, :2]
    sides = np.ptp(plan, axis=0)
    if len(points) < 16 or not sides.all() or np.abs(plan).max() < 50 * sides.max():
        return "no"
    if np.ptp(points[:, 2]) < 200 * sides.max():
        return "no"
    return next((order for order in ("xy", "yx") if could_be_degrees(points, order)), "no")


def rotation_of(quaternion: list[float]) -> np.ndarray:
    """The `(3, 3)` matrix of a quaternion w, x, y, z. One that is all zeros turns nothing."""
    real, *imaginary = np.divide(quaternion, np.linalg.norm(quaternion) or 1)
    cross = np.cross(np.eye(3), imaginary)
    return np.eye(3) + 2 * real * cross + 2 * cross @ cross
