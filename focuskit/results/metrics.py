"""Metrics as pure functions. Intervals are 95%."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

Interval = tuple[float, float]
_Z = 1.959964
_RESAMPLES = 1000


def wilson(successes: int, count: int) -> Interval:
    """The Wilson interval of a rate."""
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    half = _Z * np.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def bootstrap(values: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray] = lambda means: means[0]) -> Interval:
    """The percentile interval of `statistic(row means)` for `(rows, samples)`.

    Columns are resampled whole, since the corrupted versions of one sample are not independent.
    """
    count = values.shape[1]
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    low, high = np.quantile(statistic(values @ weights.T / count), [0.025, 0.975])
    return float(low), float(high)


def paired(changes: np.ndarray) -> Interval:
    """The interval of the mean of `changes` `(sets, samples)`, each from -1 for a loss to 1 for a win.

    The sets of one sample are not independent, so they are averaged first. Two more samples are counted,
    with one win and one loss, so that the interval stays open when few answers change (Bonett and Price, 2012).
    """
    most = np.abs(changes).max() or 1.0  # the size of a win: less than 1 where answers are partly right
    values = np.append(changes.mean(axis=0), np.array([most, -most]) / len(changes))
    half = stdtrit(len(values) - 1, 0.975) * values.std() / np.sqrt(len(values))
    return max(-1.0, float(values.mean() - half)), min(1.0, float(values.mean() + half))


def corruption_error(accuracy: ArrayLike, baseline: ArrayLike) -> np.ndarray:
    """`CE = (1 - OA) / (1 - baseline OA)`, rounded at each step as ModelNet-C's evaluator does."""
    return np.round((1 - np.asarray(accuracy).round(3)) / (1 - np.asarray(baseline)), 3)


def relative_corruption_error(
    accuracy: ArrayLike, clean: ArrayLike, baseline: ArrayLike, baseline_clean: float
) -> np.ndarray:
    """`RCE = (clean OA - OA) / (the baseline's same drop)`, rounded likewise."""
    return np.round(
        (np.asarray(clean).round(3) - np.asarray(accuracy).round(3)) / (baseline_clean - np.asarray(baseline)), 3
    )


def auroc(negatives: ArrayLike, positives: ArrayLike) -> float:
    """The chance that a positive scores above a negative; a tie counts half."""
    ordered, scores = np.sort(np.asarray(negatives)), np.asarray(positives)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return float(below.mean() / (2 * len(ordered)))
