"""What a model expects of a cloud, and bringing a scan to that: its number of points, up axis, centre and size."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import BaseModel, Field, ValidationError

from focuskit.data.samples import Samples
from focuskit.inputs import Input
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose
from focuskit_pointcloud.io import Scan

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
DEFAULTS: dict[str, Any] = {"points": 1024, "up": "y", "normalisation": "unit-ball"}
_BULK = 0.85  # the share of points, nearest the middle, that is taken to be the object
_LINK = 0.35  # a gap wider than this, in radii of the bulk, cuts a point off from the object
_LEEWAY = 3  # the factor by which a cloud may be smaller or larger than all that a model has trained on

# Rotations, never mirrorings, that turn each axis into y.
_TO_Y = {
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
    "-y": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "-z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
}


class Convention(BaseModel):
    """A checkpoint's `convention`.

    Attributes:
        points: the most that the model is given of one scan.
        up: the axis that points up in the model's input.
        up_assumed: nothing shows that the training clouds stood that way. It is worked out, and never stored.
        normalisation: `unit-ball` if each training cloud was centred and scaled, and `none` if not.
        radius: that of the ball. Without normalisation, the largest radius of a training cloud.
        least_radius: the smallest, without normalisation.
        centre: the mean of the training clouds' centroids, without normalisation.
        drift: the farthest that a centroid lay from it.
        files_up: the axis that pointed up in the training files, if the model was trained on a folder of scans.
        overrules_format: whether that axis was stated against what the files' format says.
        channels: how many the model takes after x, y and z.
        attributes: what they are, such as `normals`, if the user has said it.
    """

    points: int = Field(default=DEFAULTS["points"], ge=1)
    up: Axis = "y"
    up_assumed: bool = False
    normalisation: Literal["unit-ball", "none"] = "unit-ball"
    radius: float = Field(default=1.0, gt=0)
    least_radius: float = 0.0
    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)
    drift: float = 0.0
    files_up: Axis | None = None
    overrules_format: bool = False
    channels: int = Field(default=0, ge=0)
    attributes: tuple[str, ...] = ()

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        """What a card holds, checked."""
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            first = error.errors()[0]
            raise FocuskitError(f"the model's convention has a wrong {first['loc'][0]}: {first['msg']}") from None

    @classmethod
    def measured(cls, samples: Samples) -> Self:
        """The convention that these training clouds are in."""
        valid, points = samples.valid[..., None], samples.elements.shape[1]
        clouds = samples.elements[..., :3].where(valid, 0)
        centroids = clouds.sum(dim=1) / valid.sum(dim=1)
        radii = ((clouds - centroids[:, None]) * valid).norm(dim=2).amax(dim=1)
        low, radius, high = np.quantile(radii.numpy(force=True), [0.1, 0.5, 0.9]).tolist()
        if high <= 1.5 * low and centroids.norm(dim=1).median() <= 0.25 * radius:
            return cls(points=points, radius=1.0 if 0.85 <= radius <= 1.15 or not radius else radius)
        centre = centroids.mean(dim=0)
        return cls(
            points=points,
            normalisation="none",
            radius=float(radii.max()) or 1.0,
            least_radius=float(radii.min()),
            centre=tuple(centre.tolist()),  # type: ignore[arg-type]
            drift=float((centroids - centre).norm(dim=1).max()),
        )

    def stored(self) -> dict[str, Any]:
        """What a card holds."""
        return DEFAULTS | self.model_dump(mode="json", exclude_defaults=True)

    def fixed_up(self, scan: Scan) -> str | None:
        """The scan's up axis, if its format or the model's training files fix it."""
        return self.files_up if self.overrules_format else scan.up or self.files_up

    def place(self, points: np.ndarray, up: str, sample: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Points `(N, 3)` with the axis `up` as the model takes them, in float32, and which of them were far.

        The centre and the size are those of `sample`, if that part of the points is given.
        """
        points = turn_up(points, up, self.up)
        centre, reach = locate(points if sample is None else turn_up(sample, up, self.up))
        radii = np.linalg.norm(points - centre, axis=1, keepdims=True)
        drawn_in, far = (points - centre) / radii.clip(min=reach), radii[:, 0] > reach
        if self.normalisation == "unit-ball":
            return (self.radius * drawn_in).astype(np.float32), far
        if not self.takes_radius(reach):
            raise FocuskitError(
                f"a cloud has a radius of {reach:.3g}, and the model was trained on radii from "
                f"{self.least_radius:.3g} to {self.radius:.3g}; give it in the unit of the training data"
            )
        if not self.takes_centre(centre, reach):
            centre = np.array(self.centre)
        return (reach * drawn_in + centre).astype(np.float32), far

    def takes_radius(self, radius: float) -> bool:
        """Whether a model without normalisation has seen objects of about this size."""
        return self.least_radius / _LEEWAY <= radius <= self.radius * _LEEWAY

    def takes_centre(self, centre: np.ndarray, radius: float) -> bool:
        """Whether it has seen objects at about this place."""
        return bool(np.linalg.norm(centre - self.centre) <= 2 * self.drift + radius)


def sample_of(scan: Scan, convention: Convention, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The points of a scan that a model is given, and their rows."""
    points, rows = scan.sample(convention.points, np.random.default_rng(seed))
    if not len(points):
        raise FocuskitError("a cloud has no points with finite coordinates")
    return points, rows


def to_input(scan: Scan, convention: Convention, up: str, seed: int = 0) -> Input:
    """A seeded sample of the valid points of a scan whose axis `up` points up, as the model takes them."""
    points, rows = sample_of(scan, convention, seed)
    elements, far = convention.place(points, up)
    notes = scan.notes(convention.points)
    if far.any():
        notes.append(f"{far.sum()} far {'point' if far.sum() == 1 else 'points'} drawn in to the object's edge")
    return Input(
        torch.from_numpy(elements),
        torch.from_numpy(rows),
        total=len(scan.points),
        invalid=int((~scan.valid).sum()),
        notes=tuple(notes),
        measures=None if _in_unit_ball(points) else torch.from_numpy(sizes(turn_up(points[~far], up))),
    )


def _in_unit_ball(points: np.ndarray) -> bool:
    """Whether someone has normalised the points already, so that their size says nothing."""
    return bool(0.97 <= np.linalg.norm(points, axis=1).max() <= 1.001 and np.linalg.norm(points.mean(axis=0)) < 0.03)


def sizes(points: np.ndarray) -> np.ndarray:
    """The logarithms `(6,)` of a y-up object's width, length and height, as spreads and then as extents."""
    points = points - points.mean(axis=0)
    level = points[:, [0, 2]]
    aligned = np.c_[level @ np.linalg.eigh(level.T @ level).eigenvectors, points[:, 1]]
    lengths = np.r_[aligned.std(axis=0), np.ptp(aligned, axis=0)]
    return np.log(lengths.clip(min=1e-3 * lengths.max())).astype(np.float32)


def turn_up(points: np.ndarray, up: str, target: str = "y") -> np.ndarray:
    """The points turned so that their axis `up` becomes `target`."""
    return points @ np.transpose(choose("up axis", up, _TO_Y)) @ choose("up axis", target, _TO_Y)


def normalise(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Float32 points with the object's centroid at 0 and its largest radius 1, and which were far.

    Far points have no say in centre or scale. They are drawn in to the unit sphere, where the
    model still sees them as outliers but their distance cannot swamp its features.
    """
    return Convention().place(points, "y")


def locate(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centroid and the largest radius of the object among points `(N, 3)`, without its far points."""
    middle = np.median(points, axis=0)
    attached = points[_attached(points - middle)]
    centre = middle + (attached - middle).mean(axis=0)
    reach = np.linalg.norm(attached - centre, axis=1).max()
    if not reach:
        raise FocuskitError("all points lie at one place")
    return centre, reach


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
