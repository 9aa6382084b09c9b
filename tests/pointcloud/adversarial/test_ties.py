import torch

from focuskit import Refocuser
from focuskit_pointcloud.methods.epic import EpicRefocus
from focuskit_pointcloud.methods.sampling import shuffled_ties


def test_ties_ignore_order_padding_and_batch_mates(toy):
    points, order = toy.points[:2], torch.randperm(64)
    mask = torch.ones(2, 64, dtype=torch.bool)
    padded = torch.cat([points[1:, order], torch.zeros(1, 9, 3)], dim=1)
    alone = shuffled_ties(padded, torch.arange(73)[None] < 64, 0)[0, :64]
    assert alone.equal(shuffled_ties(points, mask, 0)[1, order])
    assert len(alone.unique()) == 64


def test_the_committee_cuts_at_random_among_points_without_influence(toy):
    def result(seed):
        return Refocuser(toy.model.network.module, policy=EpicRefocus(count=10, seed=seed))(toy.points)

    first, second = result(0), result(1)
    assert not first.influence[first.kept].any()
    assert (first.kept != second.kept).any(dim=1).all()
