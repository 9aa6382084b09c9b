"""Fitted detectors, and the calibration that joins their scores with focus into one p-value."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit.verdict.scales import Norms, normal_scores, tail_share, trust

_SHARPNESS = 0.6
# Focus cannot exceed 1, so its score stays moderate where another would soar, and the others would outvote it.
_CLEARLY_HIGH, _OVER_FOCUS_STRESS = 1.7, 3.0
_FAR = 1e4  # stands in for a score that overflowed


@dataclass(frozen=True, eq=False)
class Panel:
    """`D` fitted detectors. Its methods are plain tensor operations, with no branch on data.

    Attributes:
        norms: each detector's clean scores by size.
        element_moments: `(D, 2)`, the mean and standard deviation of each detector's scores of clean elements.
        class_offsets: `(classes, 1 + D)`, how far each class's clean normal scores lie from those of all classes.
        clean: `(n,)`, the sorted joint scores of clean samples that the detectors had not learnt from.
    """

    detectors: Sequence[Detector]
    norms: Norms
    element_moments: Tensor
    class_offsets: Tensor
    clean: Tensor
    _copies: dict[torch.device, "Panel"] = field(default_factory=dict, init=False, repr=False)

    @property
    def layers(self) -> list[str]:
        """The layers that the detectors read."""
        return layers_of(self.detectors)

    def measure(self, evidence: Evidence) -> tuple[Tensor, Tensor | None]:
        """The scores `(B, D)` and, if a detector scores elements, their surprise `(B, N)`.

        An element's surprise is the highest of its scores, each in standard deviations above the
        mean of clean elements. It is 0 at padding.
        """
        scores = score_all(self.detectors, evidence)
        located = [
            (score.elements - self.element_moments[at, 0]) / self.element_moments[at, 1]
            for at, score in enumerate(scores)
            if score.elements is not None
        ]
        surprise = finite(torch.stack(located).amax(dim=0)).masked_fill(~evidence.mask, 0) if located else None
        return stacked(scores), surprise

    def weigh(self, scores: Tensor, focus_score: Tensor, sizes: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
        """The joint p-value `(B,)`, and the normal scores `(B, 1 + D)` behind it, of which focus has the first.

        `answers` are the class probabilities `(B, classes)` that `answers_of` gives.
        """
        normal = with_focus(self.norms, scores, focus_score, sizes) - answers @ self.class_offsets
        return tail_share(self.clean, joint_score(normal, self.detectors)), normal

    def to(self, device: torch.device) -> "Panel":
        """The same panel on that device."""
        if device == self.clean.device:
            return self
        if device not in self._copies:
            detectors = [each.to(device) for each in self.detectors]
            norms = Norms(*(each.to(device) for each in self.norms))
            tensors = (each.to(device) for each in (self.element_moments, self.class_offsets, self.clean))
            self._copies[device] = Panel(detectors, norms, *tensors)
        return self._copies[device]


def layers_of(detectors: Sequence[Detector]) -> list[str]:
    """The layers that these detectors read, each once."""
    return list(dict.fromkeys(each.layer for each in detectors if each.layer is not None))


def score_all(detectors: Sequence[Detector], evidence: Evidence) -> list[Score]:
    """Each detector's scores, in full precision even where the model runs in half."""
    with torch.autocast(evidence.mask.device.type, enabled=False):
        return [each.score(evidence) for each in detectors]


def stacked(scores: Sequence[Score]) -> Tensor:
    """The samples' scores as one tensor `(B, D)`."""
    return finite(torch.stack([score.samples.float() for score in scores], dim=1))


def finite(scores: Tensor) -> Tensor:
    """The scores, of which one that is not a number counts as very odd."""
    return scores.nan_to_num(_FAR, _FAR, -_FAR)


def with_focus(norms: Norms, scores: Tensor, focus_score: Tensor, sizes: Tensor) -> Tensor:
    """The normal scores `(B, 1 + D)` of focus, on either side, and of the detectors."""
    signed = focus_score.to(scores.dtype)
    # Half of the clean samples lie on each side, so a distance of 2 is as rare as a one-sided score of 1.7.
    either_side = signed.abs() - 1.2 / (0.6 + 1.7 * signed.abs())
    stressed = either_side + _OVER_FOCUS_STRESS * (signed - _CLEARLY_HIGH).clamp(min=0)
    return torch.cat([stressed[:, None], normal_scores(norms, scores, sizes) * trust(norms, sizes)[:, None]], dim=1)


def joint_score(normal: Tensor, detectors: Sequence[Detector]) -> Tensor:
    """A soft maximum `(B,)` of normal scores `(B, 1 + D)`: one far out decides, and several mild ones add up."""
    weights = torch.tensor([1.0, *(each.weight for each in detectors)], device=normal.device)
    return (_SHARPNESS * normal + weights.log()).logsumexp(dim=1) / _SHARPNESS
