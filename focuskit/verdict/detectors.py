"""The detectors that suit any model: surprise, dissent, novelty and confidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.support.errors import FocuskitError
from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit.verdict.pooling import pooled, top_mean, valid_mean
from focuskit.verdict.region import Region, fit_region, log_distance, narrowed

_MULTIPLY_ADDS = 2**24  # for the surprise of one sample at one layer
_LEAST_RANK = 16
_FEW_PROTOTYPES, _MOST_PROTOTYPES = 32, 128
_NOVELTY_RANK = 128
_NOVELTY_CLUSTERS = 32
_DISSENT_RIDGE = 0.3


class Surprise(Detector):
    """How far each element's features lie from those of clean elements. A sample scores by its oddest few."""

    kind = "surprise"
    reason = "surprising: some of its elements are unlike any in clean samples"

    def rows(self, evidence: Evidence) -> Tensor:
        return narrowed(evidence.features[str(self.layer)])

    def fit(self, rows: Tensor, size: float) -> Self:
        rank = max(_LEAST_RANK, int(_MULTIPLY_ADDS / (size * rows.shape[1])))
        most = min(_MOST_PROTOTYPES, max(_FEW_PROTOTYPES, rows.shape[1]))  # so the search costs what whitening does
        prototypes = max(_LEAST_RANK, min(most, int(_MULTIPLY_ADDS / (size * 1024))))
        return replace(self, state=fit_region(rows, rank, prototypes)._asdict())

    def of_elements(self, features: Tensor) -> Tensor:
        """The surprise `(B, N)` of this layer's features `(B, N, C)`."""
        return log_distance(Region(**self.state), narrowed(features))

    def score(self, evidence: Evidence) -> Score:
        surprise = self.of_elements(evidence.features[str(self.layer)])
        return Score(top_mean(surprise, evidence.mask), surprise)


class Standout(Surprise):
    """Surprise under one Gaussian, by which a sample scores as its single oddest element does.

    It suits a layer that says how much each element is heeded, where a trigger stands alone.
    """

    kind = "standout"
    reason = "fixated: one element draws the model's attention as none does in clean samples"

    def fit(self, rows: Tensor, size: float) -> Self:
        return replace(self, state=fit_region(rows, _NOVELTY_RANK, 1)._asdict())

    def score(self, evidence: Evidence) -> Score:
        surprise = self.of_elements(evidence.features[str(self.layer)])
        return Score(surprise.masked_fill(~evidence.mask, -torch.inf).amax(dim=1), surprise)


class Dissent(Detector):
    """How little the least supportive few elements speak for the model's answer.

    Ridge regression learns to tell a sample's answer from the features of any one of its elements.
    """

    kind = "dissent"
    reason = "conflicting: some of its elements speak against the answer"

    def rows(self, evidence: Evidence) -> Tensor:
        """Each element's features, and then its sample's answer."""
        features, answers = narrowed(evidence.features[str(self.layer)]), answers_of(evidence).argmax(dim=1)
        return torch.cat([features, answers[:, None, None].expand(-1, features.shape[1], 1)], dim=2)

    def fit(self, rows: Tensor, size: float) -> Self:
        """The last of the fitted classes is none that was seen, and stands for all higher ones."""
        mean, answers = rows[:, :-1].mean(dim=0), rows[:, -1].long()
        features, targets = rows[:, :-1] - mean, functional.one_hot(answers, int(answers.max()) + 2).float()
        moments = features.T @ features
        ridge = (_DISSENT_RIDGE * moments.diagonal().mean() + 1e-20) * torch.eye(len(moments))
        weights = torch.linalg.solve(moments + ridge, features.T @ targets)
        return replace(self, state={"mean": mean, "weights": weights.T.contiguous()})

    def score(self, evidence: Evidence) -> Score:
        features, weights = narrowed(evidence.features[str(self.layer)]), self.state["weights"]
        answers = answers_of(evidence).argmax(dim=1).clamp(max=len(weights) - 1)
        support = (features - self.state["mean"]) @ weights[answers, :, None]
        return Score(top_mean(-support[..., 0], evidence.mask))


class Novelty(Detector):
    """How far a sample's pooled features lie from those of the nearest clean sample."""

    kind = "novelty"
    reason = "novel: as a whole it resembles no clean sample"

    def rows(self, evidence: Evidence) -> Tensor:
        return pooled(narrowed(evidence.features[str(self.layer)]), evidence.mask)

    def fit(self, rows: Tensor, size: float) -> Self:
        return replace(self, state=fit_region(rows, _NOVELTY_RANK, _NOVELTY_CLUSTERS, keep_rows=True)._asdict())

    def score(self, evidence: Evidence) -> Score:
        return Score(log_distance(Region(**self.state), self.rows(evidence)))


class Confidence(Detector):
    """The logarithm of the probability that the model gives to all other classes than its answer."""

    kind = "confidence"
    reason = "unsure: the model doubts its answer more than on clean samples"
    trusts_logits = True

    def score(self, evidence: Evidence) -> Score:
        sure = evidence.output.confidence(evidence.logits.float(), evidence.mask)
        return Score((1 - sure + 1e-5).log())  # nearer to 1 than this, a float32 probability is rounding


class Energy(Confidence):
    """How low all logits are together (Liu et al., 2020). It needs a model that gives logits of several classes."""

    kind = "energy"
    reason = "weak: the evidence for every class is lower than on clean samples"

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


def answers_of(evidence: Evidence) -> Tensor:
    """Each sample's class probabilities `(B, classes)`; for an answer per element, their mean."""
    probabilities = evidence.output.probabilities(evidence.logits.float())
    return valid_mean(probabilities, evidence.mask) if evidence.output.per_element else probabilities
