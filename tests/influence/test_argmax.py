import torch

from focuskit.influence.argmax import argmax_votes
from focuskit.kernels import use_backend


def test_votes_are_shared_by_ties_and_withheld_by_constant_channels():
    features = torch.tensor([[[5.0, 1, 0, 2], [0, 1, 0, 3], [1, 0, 0, 1], [9, 9, 9, 9]]])
    votes, _ = argmax_votes(features, torch.tensor([[True, True, True, False]]))
    assert votes.tolist() == [[1.5, 1.5, 0, 0]]


def test_kernels_match_their_twin(fast):
    features = (3 * torch.randn(3, 150, 70, device=fast.device)).round().relu()
    features[..., 0] = 0
    mask = torch.rand(3, 150, device=fast.device) < 0.8
    mask[2] = torch.arange(150) == 140
    with use_backend(fast.name):
        result = argmax_votes(features, mask)
    with use_backend("plain"):
        torch.testing.assert_close(result, argmax_votes(features, mask), atol=1e-4, rtol=1e-4)
