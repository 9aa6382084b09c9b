"""Detectors that compare a cloud's outline with the answer. They read no layer, and so serve any model."""

from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from focuskit.verdict.by_class import ByClass
from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit.verdict.pooling import valid_mean
from focuskit.verdict.region import nearness
from focuskit_pointcloud.ops import nearest

_PLACES = torch.tensor([-0.75, -0.25, 0.25, 0.75])  # along each side of the bounding box, about its centre
_PROBES = torch.cartesian_prod(_PLACES, _PLACES, _PLACES)
_NUMBERS = torch.arange(len(_PROBES)).view(4, 4, 4)
_MIRRORS = torch.cat([_NUMBERS.flip(axis).flatten() for axis in range(3)])
_BLUR = 0.05  # in half diagonals; a distance below it says more about the sampling than about the shape
_NEIGHBOURS = 3


class Asymmetry(ByClass):
    """How far a cloud is from being its own mirror image, against clean clouds of the predicted class.

    Most made things have a plane of symmetry, which holes, clutter and a tilt destroy. For a class
    that has none, such as plants, it says little.
    """

    kind = "asymmetry"
    reason = "lopsided: it is less symmetric than clean samples of its predicted class"

    def measure(self, evidence: Evidence) -> Tensor:
        return asymmetry(_coordinates(evidence))


class Proportions(Detector):
    """The distance to the three clean clouds that are nearest in their proportions and their logits together.

    An object of an unknown class often gets a known one's answer without having its proportions.
    """

    kind = "proportions"
    reason = "unfamiliar: no clean sample has such proportions and such class scores"
    trusts_logits = True

    def rows(self, evidence: Evidence) -> Tensor:
        points, logits = _coordinates(evidence), evidence.logits.float()
        sides = points.amax(dim=2) - points.amin(dim=2)
        shape = (sides / sides.norm(dim=1, keepdim=True).clamp(min=1e-20) + 0.01).log()
        return torch.cat([shape, valid_mean(logits, evidence.mask) if evidence.output.per_element else logits], dim=1)

    def fit(self, rows: Tensor, size: float) -> Self:
        """The proportions and the logits are each scaled to a spread of 1 within a class."""
        answers = torch.nn.functional.one_hot(rows[:, 3:].argmax(dim=1)).float()
        means = answers.T @ rows / answers.sum(dim=0).clamp(min=1)[:, None]
        variances = (rows - answers @ means).square().mean(dim=0) + 0.01 * rows.var(dim=0) + 1e-6
        unit = torch.cat([part.sum().rsqrt().expand(len(part)) for part in (variances[:3], variances[3:])])
        mean = rows.mean(dim=0)
        return replace(self, state={"mean": mean, "unit": unit, "clouds": ((rows - mean) * unit).half().float()})

    def score(self, evidence: Evidence) -> Score:
        rows, clouds = (self.rows(evidence) - self.state["mean"]) * self.state["unit"], self.state["clouds"]
        least = nearness(rows, clouds).topk(min(_NEIGHBOURS, len(clouds)), dim=1, largest=False).values
        return Score(((least.mean(dim=1) + rows.square().sum(dim=1)).clamp(min=0) + 1e-3).log())


def asymmetry(points: Tensor) -> Tensor:
    """How much the best mirror plane along the axes changes the clouds `(B, 3, N)`, as `(B,)`.

    It compares the distances from a grid of probes in the bounding box to the cloud with their mirror
    images, in half diagonals of that box.
    """
    high, low = points.amax(dim=2, keepdim=True), points.amin(dim=2, keepdim=True)
    diagonal = (high - low).norm(dim=1, keepdim=True).clamp(min=1e-20)
    points = (2 * points - (high + low)) / diagonal
    probes = _PROBES.to(points.device) * ((high - low) / diagonal).mT
    closest = points.gather(2, nearest(probes, points.mT)[:, None].expand(-1, 3, -1))
    distances = ((closest - probes.mT).square().sum(dim=1) + _BLUR**2).sqrt()
    mirrored = distances.index_select(1, _MIRRORS.to(points.device)).unflatten(1, (3, -1))
    return ((mirrored - distances[:, None]).square().mean(dim=2).amin(dim=1) + 1e-6).sqrt()


def _coordinates(evidence: Evidence) -> Tensor:
    """The points as `(B, 3, N)`. Padding repeats a valid point, which changes no extent and no nearest distance."""
    points, mask = evidence.elements[..., :3].float(), evidence.mask
    if evidence.padded:
        points = points.where(mask[..., None], points.take_along_dim(mask.int().argmax(dim=1)[:, None, None], dim=1))
    return points.mT.contiguous()
