import numpy as np
import pytest
import torch

from focuskit import Samples, pad
from focuskit.data.damage import generic_corruptions, within


@pytest.mark.parametrize("name", generic_corruptions("graph"))
def test_damage_changes_only_the_data_of_the_elements_that_it_marks(name):
    elements, mask = pad([torch.randn(size, 5) for size in (60, 1, 25)])
    damaged = generic_corruptions("graph", 3)[name](
        Samples(elements, torch.arange(3), mask), 4, np.random.default_rng(0)
    )
    changed = damaged.elements != elements
    assert changed.any(dim=2).equal(damaged.damaged) and damaged.damaged.any(dim=1).all()
    assert not changed[..., 3:].any() and not changed[~mask].any()


def test_added_elements_displace_the_first_where_the_size_is_fixed():
    elements, mask = pad([torch.arange(size) for size in (6, 3)])
    fitted = within(Samples(elements, torch.arange(2), mask, elements > 3), 4)
    assert [row[valid].tolist() for row, valid in zip(fitted.elements, fitted.mask, strict=True)] == [
        [2, 3, 4, 5],
        [0, 1, 2],
    ]
    assert fitted.damaged.sum(dim=1).tolist() == [2, 0]
