import numpy as np
import pytest

from focuskit.results.analysis import SetResult
from focuskit.results.metrics import auroc, bootstrap, wilson
from focuskit.results.summary import summarise
from focuskit_pointcloud.data.base import PUBLISHED_DGCNN


def set_with(name, accuracy):
    zeros, predicted = [0] * 1000, [int(at >= round(1000 * accuracy)) for at in range(1000)]
    others = dict.fromkeys(("label", "focus", "p_value", "verdict", "size", "kept"), zeros)
    return SetResult(corruption=name, level=1, plain=predicted, refocused=predicted, **others)


@pytest.mark.parametrize(
    ("accuracies", "mce", "rmce"),
    [
        ((0.934, 0.922, 0.735, 0.789, 0.803, 0.815, 0.743, 0.715), 0.892, 0.865),  # GDANet
        ((0.907, 0.881, 0.797, 0.591, 0.876, 0.778, 0.121, 0.562), 1.422, 1.488),  # PointNet
    ],
)
def test_published_rows(accuracies, mce, rmce):
    sets = list(map(set_with, ("clean", *PUBLISHED_DGCNN.corruptions), accuracies))
    summary = summarise(sets, "plain", PUBLISHED_DGCNN)
    assert (summary.mce, summary.rmce) == (mce, rmce)
    assert summary.mce_interval[0] < mce < summary.mce_interval[1]
    assert summarise(sets[:-1], "plain", PUBLISHED_DGCNN).mce is None


def test_intervals():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert bootstrap((np.arange(263) < 81)[None]) == pytest.approx(wilson(81, 263), abs=0.01)


def test_auroc_counts_ties_half():
    assert auroc([0, 1], [1, 2]) == 0.875
