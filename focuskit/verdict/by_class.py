"""A base for detectors that measure one number, which is normal for some classes and odd for others."""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit.verdict.detectors import answers_of

_PRIOR_SAMPLES = 3  # a class counts as having this many more samples, which are like those of all classes


class ByClass(Detector):
    """Scores by how far `measure` lies above its mean for the predicted class.

    The excess counts for more in a class that varies less than the others, and so keeps the measure's unit.
    Until the detector is fitted, its score is the measure itself.
    """

    @abstractmethod
    def measure(self, evidence: Evidence) -> Tensor:
        """Give one number `(B,)` for each sample. Higher is odder."""

    def rows(self, evidence: Evidence) -> Tensor:
        return torch.cat([self.measure(evidence)[:, None], _shares(evidence)], dim=1)

    def fit(self, rows: Tensor, size: float) -> Self:
        values, shares = rows[:, 0], rows[:, 1:]

        def by_class(column: Tensor) -> Tensor:
            return (column @ shares + _PRIOR_SAMPLES * column.mean()) / (shares.sum(dim=0) + _PRIOR_SAMPLES)

        means = by_class(values)
        squares = (values - shares @ means).square() + 1e-8
        return replace(self, state={"moments": torch.stack([means, by_class(squares) / squares.mean()], dim=1)})

    def score(self, evidence: Evidence) -> Score:
        if not self.state:
            return Score(self.measure(evidence))
        mean, variance = (_shares(evidence) @ self.state["moments"]).unbind(dim=1)
        return Score((self.measure(evidence) - mean) * variance.rsqrt())


def _shares(evidence: Evidence) -> Tensor:
    """The class probabilities `(B, classes)`, sharpened, since smoothed labels leave much to every class."""
    return torch.nn.functional.normalize(answers_of(evidence).square(), p=1, dim=1)
