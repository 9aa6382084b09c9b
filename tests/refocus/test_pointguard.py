from itertools import combinations
from math import comb

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, chisquare

from focuskit.refocus.pointguard import certified_size
from focuskit.refocus.subsets import draw_subsets


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.integers(1, 20))
def test_subsets_have_no_repeats(sizes, size):
    ranks, mask = draw_subsets(torch.tensor(sizes), 5, size, seed=0)
    for count, subsets, present in zip(sizes, ranks, mask, strict=True):
        for subset, valid in zip(subsets, present, strict=True):
            assert len(subset[valid].unique()) == valid.sum() == min(count, size)
            assert subset.max() < count


def test_subsets_are_uniform():
    drawn = [tuple(sorted(subset)) for subset in draw_subsets(torch.tensor([6]), 4000, 3, seed=0)[0][0].tolist()]
    assert chisquare([drawn.count(subset) for subset in combinations(range(6), 3)]).pvalue > 0.01


@pytest.mark.parametrize(("top", "second"), [(10_000, 0), (9000, 700), (5500, 4000)])
def test_the_certificate_is_the_largest_that_moving_and_adding_allow(top, second):
    votes = np.array([second, top, 10_000 - top - second, 0])
    lower = beta.ppf(1e-4 / 4, top, 10_001 - top)
    gap = lower - min(beta.ppf(1 - 1e-4 / 4, second + 1, 10_000 - second), 1 - lower)

    def safe(r):
        moved, added = (comb(t, 16) / comb(1024, 16) for t in (1024 - r, 1024 + r))
        return max(2 * (1 - moved), added - 1) < gap

    size = certified_size(votes, 1024, 16)
    assert size > 0 and safe(size) and not safe(size + 1)


def test_a_close_vote_abstains_and_a_tiny_cloud_certifies_nothing():
    assert certified_size(np.array([510, 490]), 1024, 16) == -1
    assert certified_size(np.array([1000, 0]), 10, 16) == 0
