"""Conformance checks for plugin authors. Each raises `AssertionError` with the rule that was broken.

def test_my_provider():
    check_provider(MyProvider())

def test_my_modality():
    check_modality(MyModality(), "path/to/small/data")
"""

import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn

from focuskit.data.batch import along, checked, full_mask
from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.influence import InfluenceProvider
from focuskit.modality import Modality, Model
from focuskit.modality.checkpoint import ModelCard, load_weights, read_checkpoint
from focuskit.network import Network
from focuskit.refocus.filter import random_subset

_SAMPLES = 4
_TOLERANCE = 2e-3  # of the largest value: kernels round differently for other shapes


def check_provider(provider: InfluenceProvider, network: Network | None = None, samples: Samples | None = None) -> None:
    """Check a provider on a network and a few samples; by default, on a small max-pooling network.

    Influence is finite, not negative and not all zero. The logits are the network's. A sample's
    result depends neither on its batch mates nor on what is under its padding, and the module is
    left as it was found.
    """
    if network is None or samples is None:
        _require(network is None and samples is None, "a network and its samples are given together")
        network, samples = _toy()
    elements, mask, other = _thinned(samples, network)
    provider(network, elements, mask)  # libraries install their own hooks on first use
    before = _state(network.module)
    scores, tiebreak, logits = provider(network, elements, mask)
    _require(_state(network.module) == before, "a provider leaves the module's weights, modes and hooks as they were")
    _require(scores.shape == tiebreak.shape == mask.shape, "scores and tie-breaks have the shape (B, N)")
    _require(not scores.requires_grad and not logits.requires_grad, "results are detached from the graph")
    _require(scores.isfinite().all() and tiebreak[mask].isfinite().all(), "scores and tie-breaks are finite")
    _require((scores >= 0).all() and scores.any(), "scores are not negative, and not all zero")
    _require(_close(logits, _logits(network, elements, mask)), "a provider gives the network's own logits")
    _require(_close(provider(network, elements, mask).scores, scores), "a provider gives the same scores again")
    _require(_close(provider(network, other, mask).scores, scores), "scores do not depend on masked elements")
    alone = [provider(network, elements[at, None], mask[at, None]).scores for at in range(len(mask))]
    _require(_close(torch.cat(alone), scores), "scores do not depend on batch mates")


def check_network(network: Network, samples: Samples) -> None:
    """Check that a module heeds its mask, treats samples apart and runs on `min_elements`."""
    elements, mask, other = _thinned(samples, network)
    logits = _logits(network, elements, mask)
    _require(logits.isfinite().all(), "logits are finite")
    _require(_close(_logits(network, other, mask), logits), "logits do not depend on masked elements")
    alone = [_logits(network, elements[at, None], mask[at, None]) for at in range(len(mask))]
    _require(_close(torch.cat(alone), logits), "logits do not depend on batch mates")
    few = random_subset(mask, network.min_elements, torch.Generator().manual_seed(0))
    _require(_logits(network, elements, few).isfinite().all(), "the module runs on `min_elements` elements")
    if samples.mask is not None:
        size = int(mask[0].nonzero().max()) + 1
        unpadded = _logits(network, elements[:1, :size], mask[:1, :size])
        _require(_close(unpadded, logits[:1]), "logits do not depend on the amount of padding")


def check_dataset(data: Dataset) -> None:
    """Check a data set's splits, and that its corruptions are seeded and leave the clean samples alone."""
    for split in (data.split("train"), data.split("test")):
        checked(split.elements, split.mask)
        _require(
            split.labels.dtype == torch.int64 and split.labels.shape == (len(split.elements),), "labels are (M,) int64"
        )
        _require(0 <= split.labels.min() <= split.labels.max() < len(data.classes), "labels count the classes from 0")
    _require(len(set(data.classes)) == len(data.classes), "class names are distinct")
    clean = data.split("test").sample(_SAMPLES, 0)
    original = clean.elements.clone()
    for name in data.corruptions:
        for level in (data.levels[0], data.levels[-1]):
            first, again = (data.corrupt(clean, name, level) for _ in range(2))
            checked(first.elements, first.mask)
            _require(torch.equal(clean.elements, original), f"{name} leaves the clean samples alone")
            _require(torch.equal(first.elements, again.elements), f"{name} draws only from its generator")
            _require(torch.equal(first.labels, clean.labels), f"{name} keeps the labels")
            _require(first.elements.dtype == original.dtype, f"{name} keeps the elements' type")
            changed = not torch.equal(first.elements, original) or not torch.equal(first.valid, clean.valid)
            _require(changed, f"{name} changes the samples")
            if first.damaged is not None:
                marked = first.damaged.shape == first.valid.shape and not (first.damaged & ~first.valid).any()
                _require(marked, f"{name} marks only valid elements as damaged")


def check_modality(modality: Modality, data: str | Path, model: Model | None = None) -> None:
    """Check a modality on a small data set of its own, with a model or else with each of its architectures.

    Beyond the other checks: it passes on foreign names, a checkpoint gives the same logits as the
    model it was written from, and a sample can be calibrated on, refocused and drawn.
    """
    with tempfile.TemporaryDirectory() as empty:
        for name in (empty, "no-such-name"):
            passed = modality.open_data(name) is None and modality.open_foreign(name, None) is None
            _require(passed, "a modality gives None for data and models that are not its own")
    dataset = (model.modality if model else modality).open_data(str(data))
    assert dataset is not None, f"{modality.name} does not open {data}"
    check_dataset(dataset)
    samples = dataset.split("test").sample(_SAMPLES, 0)
    for each in [model] if model else [_untrained(modality, name, dataset) for name in modality.architectures]:
        refocuser = each.refocuser(policy="adaptive")
        check_network(each.network, samples)
        check_provider(refocuser.provider, each.network, samples)
        result = refocuser.calibrate(samples, modality.calibration_shares)(samples.elements, samples.mask)
        _require(result.logits.shape == (len(samples), len(each.card.classes)), "there is a logit for each class")
        each.modality.view(samples.elements[0], samples.valid[0], each)
        _check_checkpoint(modality, each, samples)


def _untrained(modality: Modality, architecture: str, data: Dataset) -> Model:
    module, recipe = modality.build(architecture, len(data.classes)).eval(), modality.recipe("default")
    card = ModelCard(
        modality=modality.name,
        architecture=architecture,
        arguments=getattr(module, "arguments", {}),
        classes=list(data.classes),
        convention=modality.convention(data.split("train")),
        influence=recipe.influence,
    )
    return Model(architecture, Network(module), card, modality)


def _check_checkpoint(modality: Modality, model: Model, samples: Samples) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.safetensors"))
        stored = read_checkpoint(path)
        assert stored is not None
        weights, card = stored
        module = modality.build(card.architecture, len(card.classes), card.recipe, **card.arguments)
        load_weights(module, weights, "the checkpoint")
    logits = (_logits(network, samples.elements, samples.valid) for network in (Network(module), model.network))
    _require(_close(*logits), "a checkpoint gives the logits of the model it was written from")


def _thinned(samples: Samples, network: Network) -> tuple[Tensor, Tensor, Tensor]:
    """A few samples with masks of different sizes, and the same with other elements under the masks."""
    samples = samples[:_SAMPLES].to(network.device)
    valid = samples.valid
    shares = torch.linspace(0.7, 1, len(valid), device=valid.device)
    count = (shares * valid.sum(dim=1)).long().clamp(min=network.min_elements)
    elements, mask = checked(samples.elements, random_subset(valid, count, torch.Generator().manual_seed(0)))
    return elements, mask, elements.where(along(mask, elements), samples.elements[valid][:1])


def _logits(network: Network, elements: Tensor, mask: Tensor) -> Tensor:
    with network.running():
        return network.logits(elements.to(network.device), mask.to(network.device))


def _state(module: nn.Module) -> list[object]:
    parts = [(part.training, len(part._forward_hooks), len(part._forward_pre_hooks)) for part in module.modules()]
    weights = [weight.double().abs().sum().item() for weight in module.state_dict().values()]
    return [parts, weights, [(weight.requires_grad, weight.grad is None) for weight in module.parameters()]]


def _close(actual: Tensor, expected: Tensor) -> bool:
    return actual.shape == expected.shape and bool((actual - expected).abs().max() <= _TOLERANCE * expected.abs().max())


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise AssertionError(f"broken rule: {rule}")


class _Toy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features, self.head = nn.Sequential(nn.Linear(3, 32), nn.Tanh()), nn.Linear(32, 5)

    def forward(self, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        features = self.features(elements).masked_fill(~full_mask(elements, mask)[..., None], -torch.inf)
        return self.head(features.amax(dim=1))


def _toy() -> tuple[Network, Samples]:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return Network(_Toy(), "features"), Samples(torch.randn(_SAMPLES, 20, 3), torch.arange(_SAMPLES))
