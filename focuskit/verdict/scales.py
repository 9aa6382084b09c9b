"""Scores against those of clean samples: first each detector's at each size, then their joint score."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from torch import Tensor

_MOST_SIZES = 9
_LEAST_WINDOW = 150
_KNOTS = 7
_HIGHEST_LEVEL = 2.2
_LEAST_GAP = 1e-3  # between two knots, so that rounding in a constant score stays far below a flag
_RIDGE = 50.0  # a class with this many sure samples gets half of its mean as its offset
_MOST_TAIL = 40


class Norms(NamedTuple):
    """Quantiles of `D` detectors' clean scores at `G` sizes.

    Attributes:
        sizes: `(G,)`, logarithms of element counts, ascending. There are at least two.
        levels: `(Q,)`, ascending standard normal scores, of which the middle one is 0.
        knots: `(G, D, Q)`, the score at each size, detector and level.
    """

    sizes: Tensor
    levels: Tensor
    knots: Tensor


def normal_scores(norms: Norms, scores: Tensor, sizes: Tensor) -> Tensor:
    """Scores `(B, D)` of samples with `sizes` `(B,)` elements, mapped so that clean ones are about standard normal.

    A sample that is some times larger than any calibrated one is allowed what one as many times
    smaller was seen to score, if that is more. Beyond the knots the map goes straight on.
    """
    at = sizes.to(scores.dtype).log()
    mirrored = at.minimum(2 * norms.sizes[-1] - at)
    knots = _knots_at(norms, at).maximum(_knots_at(norms, mirrored))
    middle = len(norms.levels) // 2
    inside = norms.levels[0] + _shares(scores, knots, _LEAST_GAP) @ _steps(norms.levels)
    slope = norms.levels[-1] / (knots[..., -1] - knots[..., middle]).clamp(min=_LEAST_GAP * middle)
    return inside + (scores - knots[..., -1]).clamp(min=0) * slope


def trust(norms: Norms, sizes: Tensor) -> Tensor:
    """A factor `(B,)` for normal scores: 1 within a factor of 2 of the calibrated sizes, and less further out."""
    at = sizes.to(norms.sizes.dtype).log()
    outside = (at - at.maximum(norms.sizes[0]).minimum(norms.sizes[-1])).abs()
    return 1 / (1 + (outside - math.log(2)).clamp(min=0) / 2)


def fit_norms(scores: np.ndarray, sizes: np.ndarray, samples: int) -> Norms:
    """The norms of clean scores `(R, D)` at `sizes` `(R,)`, which come from this many different samples.

    At each size, the quantiles are those about a line through the rows of the nearest sizes.
    """
    at = np.log(sizes)
    window = min(samples, max(_LEAST_WINDOW, samples // 4), len(at))
    highest = float(np.clip(ndtri(1 - 2 / (window + 1)), 0.5, _HIGHEST_LEVEL))
    levels = np.linspace(-highest, highest, _KNOTS)
    anchors = np.unique(np.quantile(at, np.linspace(0, 1, _MOST_SIZES), method="nearest"))
    knots = []
    for anchor in anchors:
        away = np.abs(at - anchor)
        near = away <= np.partition(away, window - 1)[window - 1]
        offsets = at[near] - at[near].mean()
        slopes = offsets @ scores[near] / (offsets @ offsets + 1e-3)
        knots.append(
            np.quantile(scores[near] - np.outer(at[near] - anchor, slopes), ndtr(levels), 0, method="weibull").T
        )
    if len(anchors) == 1:
        anchors, knots = np.repeat(anchors, 2), knots * 2
    return Norms(*(torch.tensor(np.array(each), dtype=torch.float32) for each in (anchors, levels, knots)))


def fit_class_offsets(normal: Tensor, answers: Tensor) -> Tensor:
    """What each class adds `(classes, D)` to clean normal scores `(R, D)`, given their probabilities `(R, classes)`.

    This is ridge regression, so a class with few samples gets an offset near 0.
    """
    targets, answers = (normal.clamp(-3, 3) - normal.clamp(-3, 3).mean(dim=0)).double(), answers.double()
    if len(answers) < answers.shape[1]:
        return (answers.T @ torch.linalg.solve(answers @ answers.T + _RIDGE * torch.eye(len(answers)), targets)).float()
    return torch.linalg.solve(answers.T @ answers + _RIDGE * torch.eye(answers.shape[1]), answers.T @ targets).float()


def tail_share(clean: Tensor, scores: Tensor) -> Tensor:
    """The share `(B,)` of clean samples that score at least as high, given `n` sorted clean scores.

    The `k`-th highest clean score has `k / (n + 1)`. Beyond the highest, the share falls as an
    exponential tail does whose rate is only known from the highest few, so that a small
    calibration set can still flag a gross outlier.
    """
    count = len(clean)
    inside = (count - _shares(scores, clean, 1e-6).sum(dim=-1)) / (count + 1)
    top = min(count // 2, _MOST_TAIL)
    excess = (clean[-top:] - clean[-top - 1]).sum().clamp(min=0.1 * top)
    return inside * (1 + (scores - clean[-1]).clamp(min=0) / excess) ** -top


def _steps(values: Tensor) -> Tensor:
    return values[..., 1:] - values[..., :-1]


def _shares(values: Tensor, knots: Tensor, least_gap: float) -> Tensor:
    """How much of each gap between ascending knots `(..., Q)` lies below each value, `(..., Q - 1)`."""
    return ((values[..., None] - knots[..., :-1]) / _steps(knots).clamp(min=least_gap)).clamp(0, 1)


def _knots_at(norms: Norms, at: Tensor) -> Tensor:
    steps = (norms.knots[1:] - norms.knots[:-1]).flatten(1)
    return norms.knots[0] + (_shares(at, norms.sizes, 1e-6) @ steps).unflatten(1, norms.knots.shape[1:])
