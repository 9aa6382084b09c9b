"""Detectors that read the input's own values, for a model that has no layer with a row for each element."""

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.verdict.detector import Evidence
from focuskit.verdict.detectors import Novelty
from focuskit.verdict.pooling import pooled
from focuskit.verdict.region import narrowed


class Values(Novelty):
    """The novelty of the input's own values, each in its place. It suits inputs of one size."""

    kind = "values"
    reason = "unusual values: no clean sample has values like these"

    def rows(self, evidence: Evidence) -> Tensor:
        values = narrowed(evidence.elements.flatten(1))
        return functional.pad(values, (0, len(self.state["mean"]) - values.shape[1])) if self.state else values


class Extremes(Values):
    """The same for inputs of any size, by each channel's highest, lowest and mean value."""

    kind = "extremes"

    def rows(self, evidence: Evidence) -> Tensor:
        values = narrowed(evidence.elements.reshape(*evidence.mask.shape, -1))
        return narrowed(pooled(torch.cat([values, -values], dim=2), evidence.mask))
