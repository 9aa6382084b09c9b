"""What a sample's measures, such as an object's size in metres, say about its class."""

from typing import Self

import torch
from pydantic import BaseModel
from torch import Tensor

KEY = "measures"  # in a card's convention
_POOLED = 8  # as how many samples the spread of all classes counts in that of each
_LEAST_VARIANCE = 0.03**2
_TAILS = 6  # the degrees of freedom of Student's distribution
_DEVIATIONS, _MARGIN = 3, 0.4  # how far the mean of its measures may lie from that of the nearest class


class MeasurePrior(BaseModel):
    """A heavy-tailed distribution of `K` measures for each class.

    Attributes:
        means: `(classes, K)`.
        covariances: `(classes, K, K)`.
        weight: of its log-odds beside a model's logits.
    """

    means: list[list[float]]
    covariances: list[list[list[float]]]
    weight: float = 1.0

    @classmethod
    def fit(cls, measures: Tensor, labels: Tensor, classes: int) -> Self:
        """From measures `(M, K)` on a logarithmic scale. A class without samples gets the mean of all."""
        measures = measures.double()
        groups = [measures[labels == label] for label in range(classes)]
        means = torch.stack([(group if len(group) else measures).mean(dim=0) for group in groups])
        scatters = [(group - mean).T @ (group - mean) for group, mean in zip(groups, means, strict=True)]
        pooled, least = sum(scatters) / len(measures), _LEAST_VARIANCE * torch.eye(measures.shape[1])
        covariances = [
            ((scatter + _POOLED * pooled) / (len(group) + _POOLED) + least).tolist()
            for scatter, group in zip(scatters, groups, strict=True)
        ]
        return cls(means=means.tolist(), covariances=covariances)

    def __call__(self, measures: Tensor) -> tuple[Tensor, Tensor]:
        """Log-odds `(M, classes)` for measures `(M, K)`, and which samples `(M,)` are of about the size of any class.

        The log-odds of the others, such as objects in another unit, are 0.
        """
        covariances, count = torch.tensor(self.covariances, dtype=torch.float64), measures.shape[1]
        offsets = measures.double()[:, None] - torch.tensor(self.means, dtype=torch.float64)
        squares = torch.einsum("mci,cij,mcj->mc", offsets, covariances.inverse(), offsets)
        densities = -(_TAILS + count) / 2 * (squares / _TAILS).log1p() - covariances.logdet() / 2
        reach = _DEVIATIONS * covariances.mean(dim=(1, 2)).sqrt() + _MARGIN
        known = (offsets.mean(dim=2).abs() <= reach).any(dim=1)
        return (self.weight * densities.log_softmax(dim=1) * known[:, None]).float(), known
