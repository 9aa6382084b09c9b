"""The detectors that suit any model: surprise, novelty and confidence."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError
from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit.verdict.region import MOST_CHANNELS, Region, fit_region, log_distance, narrowed

_MULTIPLY_ADDS = 2**24  # for the surprise of one sample at one layer
_LEAST_RANK = 16
_MOST_PROTOTYPES = 128
_NOVELTY_RANK = 128
_NOVELTY_CLUSTERS = 32


class Surprise(Detector):
    """How far each element's features lie from those of clean elements. A sample scores by its oddest few."""

    kind = "surprise"
    reason = "surprising: some of its elements are unlike any in clean samples"

    def rows(self, evidence: Evidence) -> Tensor:
        return narrowed(evidence.features[str(self.layer)])

    def fit(self, rows: Tensor, size: float) -> Self:
        rank = max(_LEAST_RANK, int(_MULTIPLY_ADDS / (size * rows.shape[1])))
        prototypes = max(_LEAST_RANK, min(_MOST_PROTOTYPES, int(_MULTIPLY_ADDS / (size * 1024))))
        return replace(self, state=fit_region(rows, rank, prototypes)._asdict())

    def of_elements(self, features: Tensor) -> Tensor:
        """The surprise `(B, N)` of this layer's features `(B, N, C)`."""
        return log_distance(Region(**self.state), narrowed(features))

    def score(self, evidence: Evidence) -> Score:
        surprise = self.of_elements(evidence.features[str(self.layer)])
        return Score(top_mean(surprise, evidence.mask), surprise)


class Novelty(Detector):
    """How far a sample's pooled features lie from those of the nearest clean sample."""

    kind = "novelty"
    reason = "novel: as a whole it resembles no clean sample"

    def rows(self, evidence: Evidence) -> Tensor:
        features = narrowed(evidence.features[str(self.layer)])
        return pooled(features, evidence.mask if evidence.padded else None)

    def fit(self, rows: Tensor, size: float) -> Self:
        return replace(self, state=fit_region(rows, _NOVELTY_RANK, _NOVELTY_CLUSTERS, keep_rows=True)._asdict())

    def score(self, evidence: Evidence) -> Score:
        return Score(log_distance(Region(**self.state), self.rows(evidence)))


class Confidence(Detector):
    """The logarithm of the probability that the model leaves to other answers than its own."""

    kind = "confidence"
    reason = "unsure: the model doubts its answer more than on clean samples"

    def score(self, evidence: Evidence) -> Score:
        sure = evidence.output.confidence(evidence.logits.float(), evidence.mask)
        return Score((1 - sure + 1e-5).log())  # nearer to 1 than this, a float32 probability is rounding


class Energy(Confidence):
    """How low all logits are together (Liu et al., 2020). It needs a model that gives logits of several classes."""

    kind = "energy"

    def score(self, evidence: Evidence) -> Score:
        energy = -evidence.logits.float().logsumexp(dim=-1)
        return Score(valid_mean(energy[..., None], evidence.mask)[:, 0] if evidence.output.per_element else energy)


def standard_detectors(layers: Sequence[str]) -> list[Detector]:
    """The detectors for a model with these layers, from shallow to deep.

    The deepest of several layers is read for novelty alone, since its elements are well mixed.
    """
    surprise = [Surprise(layer) for layer in layers[:-1] or layers]
    return [*surprise, *(Novelty(layer) for layer in layers), Confidence()]


def surprise_influence(surprises: Sequence[Tensor]) -> Tensor:
    """An influence `(B, N)` from the surprise `(B, N)` at each layer: the largest squared distance per channel."""
    if not surprises:
        raise FocuskitError("the surprise influence needs a layer with features for each element")
    return torch.stack(list(surprises)).amax(dim=0).nan_to_num(60).clamp(max=60).exp()


def top_mean(scores: Tensor, mask: Tensor) -> Tensor:
    """The mean `(B,)` of the `ceil(sqrt(n))` highest of each sample's `n` valid scores `(B, N)`."""
    most = math.ceil(math.sqrt(mask.shape[1]))
    highest = scores.masked_fill(~mask, -torch.inf).topk(most, dim=1).values
    counted = torch.arange(most, device=mask.device).square() < mask.sum(dim=1, keepdim=True)
    return highest.masked_fill(~counted, 0).sum(dim=1) / counted.sum(dim=1)


def pooled(features: Tensor, mask: Tensor | None) -> Tensor:
    """Each channel's maximum over the valid elements and then, for up to 512 channels, each channel's mean."""
    highest = (features if mask is None else features.where(mask[..., None], -torch.inf)).amax(dim=1)
    if 2 * features.shape[2] > MOST_CHANNELS:
        return highest
    mean = features.mean(dim=1) if mask is None else valid_mean(features, mask)
    return torch.cat([highest, mean], dim=1)


def valid_mean(rows: Tensor, mask: Tensor) -> Tensor:
    """The mean `(B, C)` of each sample's valid rows `(B, N, C)`."""
    return rows.where(mask[..., None], 0).sum(dim=1) / mask.sum(dim=1, keepdim=True)
