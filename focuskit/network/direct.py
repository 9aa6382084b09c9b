"""Passes of a module that speaks the core's form; see `protocols`."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor, nn

from focuskit.data.batch import close_up
from focuskit.network.hooks import rewriting, tensors_in
from focuskit.support.errors import FocuskitError

FEATURES = "features"
Results = tuple[Tensor, dict[str, Tensor]]


def speaks_core(module: nn.Module) -> bool:
    """Whether the module offers its own features, and so needs no probing."""
    offers = hasattr(module, "logits_and_features") or hasattr(module, "logits_and_layers")
    return offers and not isinstance(module, torch.jit.ScriptModule)


def run(module: nn.Module, takes_mask: bool, elements: Tensor, mask: Tensor, layers: Collection[str]) -> Results:
    """The logits, and the features `(B, N, C)` of these layers, from the cheapest method that gives them."""

    def call(inputs: Tensor, **given: Tensor) -> Results:
        if not layers:
            return _logits(module, inputs, **given), {}
        if set(layers) == {FEATURES} and hasattr(module, "logits_and_features"):
            logits, features = module.logits_and_features(inputs, **given)  # type: ignore[operator]
            return logits, {FEATURES: features}
        logits, found = module.logits_and_layers(inputs, **given)  # type: ignore[operator]
        return logits, {name: found[name] for name in layers}

    logits, found = _by_size(call, takes_mask, elements, mask)
    if logits.ndim != 2 or logits.shape[1] < 2:
        raise FocuskitError(
            f"the model has to give logits (B, classes) for two classes or more, not {tuple(logits.shape)}"
        )
    return logits, found


def run_embedded(
    module: nn.Module, takes_mask: bool, elements: Tensor, mask: Tensor, layer: str, embedded: Tensor
) -> Tensor:
    """The logits with `embedded` in place of the layer's output. The module has to be a twin."""

    def call(rows: Tensor, **given: Tensor) -> Results:
        with rewriting(module.get_submodule(layer), lambda _output: embedded.flatten(0, 1)[rows]):
            return _logits(module, elements.flatten(0, 1)[rows], **given), {}

    return _by_size(call, takes_mask, torch.arange(mask.numel(), device=mask.device).view_as(mask), mask)[0]


def _logits(module: nn.Module, elements: Tensor, **given: Tensor) -> Tensor:
    tensors = tensors_in(module(elements, **given))
    return tensors.get("logits", next(iter(tensors.values())))


def _by_size(call: Callable[..., Results], takes_mask: bool, elements: Tensor, mask: Tensor) -> Results:
    """A module without a mask never sees padding: samples of one size are run together.

    It always gets a copy of the elements, which it is free to overwrite.
    """
    if mask.all():
        return call(elements.clone())
    if takes_mask:
        return call(elements.clone(), mask=mask)
    sizes, places = mask.sum(dim=1), (mask.cumsum(dim=1) - 1).clamp(min=0)
    groups = [(sizes == size).nonzero()[:, 0] for size in sizes.unique()]
    parts = []
    for group in groups:
        logits, layers = call(close_up(elements[group], mask[group])[0])
        parts.append((logits, {name: rows.take_along_dim(places[group, :, None], 1) for name, rows in layers.items()}))
    return in_order(parts, groups)


def in_order(parts: list[Results], groups: list[Tensor]) -> Results:
    """The results of groups of samples as one batch. `groups` has each part's sample numbers."""
    if len(parts) == 1:
        return parts[0]
    order = torch.cat(groups).argsort()
    layers = {name: torch.cat([found[name] for _, found in parts])[order] for name in parts[0][1]}
    return torch.cat([logits for logits, _ in parts])[order], layers
