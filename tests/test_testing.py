"""The conformance suite passes what is right and names what is wrong."""

import pytest
import torch
from torch import nn

from focuskit import Influence, InfluenceProvider, Network, Samples, open_data, open_model
from focuskit.influence import PROVIDERS, provider
from focuskit.listed import Listed
from focuskit.testing import check_dataset, check_modality, check_network, check_provider


@pytest.mark.parametrize("name", PROVIDERS)
def test_the_core_providers_conform(name):
    check_provider(provider(name))


def test_point_clouds_conform():
    model = open_model("default", "cpu")
    assert open_data("demo", model.modality).corruptions
    check_modality(model.modality, "demo", model)


class Faulty(InfluenceProvider):
    def __init__(self, score):
        self.score = score

    def measure(self, network, elements, mask):
        scores = self.score(elements.norm(dim=2), network)
        return Influence(scores, scores, network.logits(elements, mask))


@pytest.mark.parametrize(
    ("score", "rule"),
    [
        (lambda sizes, network: sizes - 1, "not negative"),
        (lambda sizes, network: sizes * 0, "not all zero"),
        (lambda sizes, network: sizes / 0, "finite"),
        (lambda sizes, network: sizes * len(sizes), "batch mates"),
        (lambda sizes, network: sizes / sizes.sum(dim=1, keepdim=True), "masked elements"),
        (lambda sizes, network: torch.rand_like(sizes), "same scores again"),
        (lambda sizes, network: sizes + 0 * network.module.head.bias.mul_(2).sum(), "weights"),
    ],
)
def test_a_faulty_provider_is_told_its_rule(score, rule):
    with pytest.raises(AssertionError, match=rule):
        check_provider(Faulty(score))


@pytest.mark.parametrize(
    ("pool", "rule"),
    [
        (lambda x, mask: x.sum(dim=1), "masked elements"),
        (lambda x, mask: (x * mask[..., None]).mean(dim=1), "amount of padding"),
        (lambda x, mask: (x * mask[..., None]).sum(dim=1) / len(x), "batch mates"),
    ],
)
def test_a_faulty_module_is_told_its_rule(pool, rule):
    class Pool(nn.Module):
        def forward(self, x, mask=None):
            return pool(x, torch.ones(x.shape[:2]) if mask is None else mask)

        def logits_and_features(self, x, mask=None):  # so that it is taken at its word, and not probed
            return self(x, mask), x

    samples = Samples(torch.randn(3, 12, 2), torch.arange(3), torch.arange(12) < torch.tensor([[8], [12], [10]]))
    with pytest.raises(AssertionError, match=rule):
        check_network(Network(Pool()), samples)


@pytest.mark.parametrize(
    ("change", "rule"),
    [(lambda x: x.add_(1), "clean samples alone"), (torch.rand_like, "its generator"), (torch.clone, "changes")],
)
def test_a_faulty_corruption_is_told_its_rule(change, rule):
    class Numbers(Listed):
        def encode(self, item):
            return torch.full((5, 2), float(item))

    data = Numbers("numbers", [(number, str(number % 2)) for number in range(8)], None)
    data.corruptions = {"bad": lambda samples, level, random: Samples(change(samples.elements), samples.labels)}
    with pytest.raises(AssertionError, match=rule):
        check_dataset(data)
