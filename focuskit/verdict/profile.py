"""What focus is normal for inputs of each size."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field
from scipy.special import log_ndtr, ndtri

from focuskit.support.errors import FocuskitError

_LEAST_PER_SIZE = 40
_MOST_SIZES = 16
_MOST_QUANTILES = 400
_LEAST_SD = 1e-6


class SizeStatistics(BaseModel):
    """The focus of `count` clean samples of about `size` elements.

    `quantiles` are evenly spaced order statistics of `(focus - mean) / sd`.
    """

    size: float
    count: int
    mean: float
    sd: float
    quantiles: list[float] = Field(min_length=2)


class FocusProfile(BaseModel):
    """Focus on clean data. Between and beyond its sizes it is linear in `ln N`."""

    version: Literal[1] = 1
    influence: str
    sizes: list[SizeStatistics] = Field(min_length=1)

    @classmethod
    def fit(cls, focus: ArrayLike, sizes: ArrayLike, influence: str) -> Self:
        """The profile of samples with this focus and this many elements."""
        values, counts = np.asarray(focus, float), np.asarray(sizes, float)
        if len(values) < 2:
            raise FocuskitError(f"a profile needs at least 2 samples, got {len(values)}")
        groups = _by_size(counts)
        centres = np.array([np.log(counts[group]).mean() for group in groups])
        means = np.array([values[group].mean() for group in groups])
        residuals = values - _line(np.log(counts), centres, means)
        statistics = []
        for group, centre, mean in zip(groups, centres, means, strict=True):
            sd = max(residuals[group].std(), _LEAST_SD)
            levels = _levels(min(len(group), _MOST_QUANTILES))
            quantiles = np.quantile(residuals[group] / sd, levels, method="weibull").round(4).tolist()
            size = round(np.exp(centre), 6)
            statistics.append(SizeStatistics(size=size, count=len(group), mean=mean, sd=sd, quantiles=quantiles))
        return cls(influence=influence, sizes=statistics)

    def moments(self, sizes: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Mean and standard deviation of clean focus at these sizes."""
        at = np.log(np.asarray(sizes, float))
        mean = _line(at, self._centres(), np.array([known.mean for known in self.sizes]))
        return mean.clip(0, 1), np.interp(at, self._centres(), [known.sd for known in self.sizes])

    def z_score(self, focus: ArrayLike, sizes: ArrayLike) -> np.ndarray:
        """Standard deviations above the mean."""
        mean, sd = self.moments(sizes)
        return (np.asarray(focus, float) - mean) / sd

    def p_value(self, focus: ArrayLike, sizes: ArrayLike) -> np.ndarray:
        """The share of clean samples at least as far out, on either side.

        It is empirical within the calibration data and falls like a normal tail beyond it.
        """
        return either_side(self.normal_score(focus, sizes))

    def normal_score(self, focus: ArrayLike, sizes: ArrayLike) -> np.ndarray:
        """The focus, mapped so that on clean samples of any size it is standard normal."""
        z, at = self.z_score(focus, sizes), np.log(np.asarray(sizes, float))
        total, centres = np.zeros_like(z), self._centres()
        for known, alone in zip(self.sizes, np.eye(len(self.sizes)), strict=True):
            weight = np.interp(at, centres, alone)
            if not weight.any():
                continue
            quantiles = np.array(known.quantiles)
            inside, normal = z.clip(quantiles[0], quantiles[-1]), ndtri(_levels(len(quantiles)))
            # Where many clean samples share one value, take the rank nearest the middle.
            last, first = np.interp(inside, quantiles, normal), -np.interp(-inside, -quantiles[::-1], normal)
            total += weight * (np.clip(0, first, last) + z - inside)
        return total

    def focus_at(self, scores: ArrayLike, size: float) -> np.ndarray:
        """The focus that has each normal score at one size. This is the inverse of `normal_score`."""
        (mean,), (sd,) = self.moments([size])
        z = np.unique([each + side for known in self.sizes for each in known.quantiles for side in (-1e-9, 1e-9)])
        normal, wanted = self.normal_score(mean + sd * z, np.full(len(z), size)), np.asarray(scores, float)
        return mean + sd * (np.interp(wanted, normal, z) + wanted - wanted.clip(normal[0], normal[-1]))

    def _centres(self) -> np.ndarray:
        return np.log([known.size for known in self.sizes])


def either_side(normal: np.ndarray) -> np.ndarray:
    """The two-sided p-value of standard normal scores."""
    return 2 * np.exp(log_ndtr(-np.abs(normal)))


def _levels(count: int) -> np.ndarray:
    return np.arange(1, count + 1) / (count + 1)


def _by_size(sizes: np.ndarray) -> list[np.ndarray]:
    """Samples in groups of neighbouring sizes, each large enough for statistics if any can be."""
    least = max(_LEAST_PER_SIZE, len(sizes) // _MOST_SIZES)
    edges, held = [], 0
    for count in np.unique(sizes, return_counts=True)[1].cumsum():
        if count - held >= least and len(sizes) - count >= least:
            edges.append(count)
            held = count
    return np.split(np.argsort(sizes, kind="stable"), edges)


def _line(at: np.ndarray, centres: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Piecewise linear through the centres, and straight on past the first and last."""
    if len(centres) == 1:
        return np.full_like(at, values[0])
    piece = np.clip(np.searchsorted(centres, at) - 1, 0, len(centres) - 2)
    return values[piece] + (at - centres[piece]) * (np.diff(values) / np.diff(centres))[piece]
