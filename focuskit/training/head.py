"""A new last layer for a trained network, by ridge regression on the features that the network gives it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import checked
from focuskit.data.samples import Samples
from focuskit.modality.measures import MeasurePrior
from focuskit.network import Network
from focuskit.network.protocols import OffersFeatures
from focuskit.refocus.reader import Reader
from focuskit.refocus.steps import TrainingBatch, TrainingStep
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track

_FOLDS = 5
_ROWS, _MOST_VIEWS = 800, 8  # each sample is seen in as many views as give about this many rows
_RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0)  # for rows of mean length 1, each sample having the weight 1
_SCALES = torch.logspace(0, 1.5, 16)
_PRIOR_WEIGHTS = (0.0, 0.25, 0.5, 1.0)
_TELLING = 0.8  # measures count only if they alone lose at most this share of what a blind guess loses


class HeadFit(NamedTuple):
    """The logits `(M, classes)` of each sample from the fitted layer, and from one that was fitted without it."""

    trained: Tensor
    held_out: Tensor


def last_layer(module: nn.Module, classes: int) -> tuple[str, nn.Linear]:
    """The linear layer that gives the logits, and its name."""
    layers = [pair for pair in module.named_modules() if isinstance(pair[1], nn.Linear)]
    fitting = [(name, layer) for name, layer in layers if layer.out_features == classes and layer.bias is not None]
    if not fitting:
        raise FocuskitError(f"{type(module).__name__} ends in no linear layer that new classes could replace")
    return fitting[-1]


def fit_head(reader: Reader, samples: Samples, steps: Sequence[TrainingStep], classes: int) -> HeadFit:
    """Set the network's last layer from these samples, each seen as it is and a few times through the steps.

    Every class counts the same. Cross-validation chooses the penalty and the scale of the logits, and
    drops the steps if they clearly harm, as turning does to classes that differ only in their heading.
    """
    name, layer = last_layer(reader.network.module, classes)
    labels, views = samples.labels, min(_MOST_VIEWS, math.ceil(_ROWS / len(samples))) if steps else 1
    features = _features(reader, name, samples, steps, views, classes)
    loss, ridge, scale, held_out = _cross_validate(features, labels, classes)
    if views > 1:
        plain = _cross_validate(features[:, :1], labels, classes)
        if plain[0] < loss - 0.1:
            features, (loss, ridge, scale, held_out) = features[:, :1], plain
    [(weight, bias)] = _regress(features, labels, classes, [ridge])
    with torch.no_grad():
        layer.weight.copy_(scale * weight.T)
        layer.bias.copy_(scale * bias)
    return HeadFit((scale * (features[:, 0] @ weight + bias)).float(), held_out.float())


def fit_prior(samples: Samples, logits: Tensor, held: Tensor) -> MeasurePrior | None:
    """What the samples' measures add to the logits of those numbered `held`, or None if that does not help."""
    if samples.measures is None:
        return None
    measures, labels, classes = samples.measures, samples.labels, logits.shape[1]
    odds, folds = torch.zeros(len(labels), classes), _folds(labels)
    for fold in folds.unique():
        inside = folds == fold
        odds[inside] = MeasurePrior.fit(measures[~inside], labels[~inside], classes)(measures[inside])[0]
    if _loss(odds, labels, 0) > _TELLING * math.log(classes):
        return None
    weight = min(_PRIOR_WEIGHTS, key=lambda weight: _loss(logits + weight * odds[held], labels[held], 0))
    return MeasurePrior.fit(measures, labels, classes).model_copy(update={"weight": weight}) if weight else None


def _features(
    reader: Reader, layer: str, samples: Samples, steps: Sequence[TrainingStep], views: int, classes: int
) -> Tensor:
    """The layer's input `(M, views, C)` in float64. The first view is the sample as it is."""
    network, rows = reader.network, []
    for part in track(list(samples.batches(32)), "reading features"):
        part = part.to(network.device)
        given = TrainingBatch(*checked(part.elements, part.mask), functional.one_hot(part.labels, classes).float())
        seen = [_inputs(network, layer, given)]
        for _ in range(views - 1):
            batch = given
            for step in steps:
                batch = step(batch, reader)
            seen.append(_inputs(network, layer, batch if batch.targets.equal(given.targets) else given))
        rows.append(torch.stack(seen, dim=1))
    return torch.cat(rows).cpu().double()


def _inputs(network: Network, name: str, batch: TrainingBatch) -> Tensor:
    """The mean `(B, C)` of the rows that the named layer is given for each sample."""
    rows: list[Tensor] = []
    seen: list[Tensor] = []
    size = 8 if isinstance(network.module, OffersFeatures) else 1  # other modules may be run in any order
    with network.running():
        layer = network.module.get_submodule(name)
        for elements, mask in zip(batch.elements.split(size), batch.mask.split(size), strict=True):
            with layer.register_forward_pre_hook(lambda _layer, inputs: seen.append(inputs[0])):
                network.logits(elements, mask)
            rows.append(torch.cat(seen).reshape(len(mask), -1, seen[0].shape[-1]).mean(dim=1))
            seen.clear()
    return torch.cat(rows)


def _cross_validate(features: Tensor, labels: Tensor, classes: int) -> tuple[float, float, float, Tensor]:
    """The least held-out loss, with its penalty, its scale and its logits `(M, classes)`."""
    outputs, folds = features.new_zeros(len(_RIDGES), len(labels), classes), _folds(labels)
    for fold in folds.unique():
        inside = folds == fold
        for at, (weight, bias) in enumerate(_regress(features[~inside], labels[~inside], classes, _RIDGES)):
            outputs[at, inside] = features[inside, 0] @ weight + bias
    smoothing = min(0.5, classes / (len(labels) + classes))  # few samples cannot vouch for certainty
    trials = (
        (_loss(scale * output, labels, smoothing), ridge, scale, scale * output)
        for ridge, output in zip(_RIDGES, outputs, strict=True)
        for scale in _SCALES.tolist()
    )
    return min(trials, key=lambda trial: trial[0])


def _regress(features: Tensor, labels: Tensor, classes: int, ridges: Sequence[float]) -> list[tuple[Tensor, Tensor]]:
    """For each penalty, the weights `(C, classes)` and bias that map features `(M, views, C)` to one-hot labels."""
    views = features.shape[1]
    shares = (_balance(labels) / views).double().repeat_interleave(views)[:, None]
    rows, targets = features.flatten(0, 1), functional.one_hot(labels, classes).double().repeat_interleave(views, 0)
    centre, middle = ((shares * each).sum(dim=0) / shares.sum() for each in (rows, targets))
    rows, targets = (rows - centre) * shares.sqrt(), (targets - middle) * shares.sqrt()
    unit = (rows.square().sum() / shares.sum()).clamp(min=1e-12)
    wide = len(rows) < rows.shape[1]  # the smaller of the two equivalent systems is solved
    gram, right = (rows @ rows.T, targets) if wide else (rows.T @ rows, rows.T @ targets)
    solved = [torch.linalg.solve(gram + ridge * unit * torch.eye(len(gram)), right) for ridge in ridges]
    weights = [rows.T @ each if wide else each for each in solved]
    return [(weight, middle - centre @ weight) for weight in weights]


def _folds(labels: Tensor) -> Tensor:
    """A fold `(M,)` for each sample, so that each class is spread evenly over the folds."""
    return labels.argsort(stable=True).argsort() % _FOLDS


def _balance(labels: Tensor) -> Tensor:
    """Weights `(M,)` with a mean of 1, under which every class counts the same."""
    weights = 1 / labels.bincount()[labels]
    return weights / weights.mean()


def _loss(logits: Tensor, labels: Tensor, smoothing: float) -> float:
    losses = functional.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
    return float((losses * _balance(labels)).mean())
