"""Influence from attribution methods, through Captum."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from focuskit.influence.base import Influence, InfluenceProvider
from focuskit.network import Network
from focuskit.support.errors import FocuskitError
from focuskit.support.parts import import_name

_STEPS = 16


class Captum(InfluenceProvider):
    """`I_j = sum of |attribution|` over element j's values, for the predicted class.

    If the network has an embedding layer, the values are that layer's output.

    Args:
        method: a Captum attribution class, or anything that makes one from a module.
        options: passed to its `attribute`.
    """

    def __init__(self, method: Callable[[torch.nn.Module], Any], **options: Any) -> None:
        self.method, self.options = method, options

    @property
    def name(self) -> str:
        """The registered name of a method that has one, or else the method and its options."""
        method = import_name(self.method).replace(":", ".")
        if method.startswith("captum."):
            method = method.rpartition(".")[2]
        if method == "IntegratedGradients" and self.options.keys() == {"n_steps"}:
            steps = self.options["n_steps"]
            return "integrated-gradients" if steps == _STEPS else f"integrated-gradients:{steps}"
        known = {"Saliency": "saliency", "InputXGradient": "input-x-gradient"}
        if method in known and not self.options:
            return known[method]
        options = [f"{key}={' '.join(str(value).split())}" for key, value in sorted(self.options.items())]
        return f"captum({', '.join([method, *options])})"

    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        if not network.takes_mask and len(mask) > 1 and (mask.sum(dim=1) != mask[0].sum()).any():
            # The module would be called once per size, and methods that hook its layers expect one call.
            parts = (self.measure(network, *sample) for sample in zip(elements.split(1), mask.split(1), strict=True))
            return Influence(*map(torch.cat, zip(*parts, strict=True)))
        logits, embedded = network.logits(elements, mask), network.embed(elements)
        with torch.enable_grad():
            attribution = self.method(_Logits(network)).attribute(
                embedded.clone().requires_grad_(),
                target=logits.argmax(dim=1),
                additional_forward_args=(elements, mask),
                **self.options,
            )
        scores = attribution.detach().abs().reshape(*mask.shape, -1).sum(dim=2).float()
        # Behind max pooling many gradients are exactly zero, so ties fall back on the elements.
        return Influence(scores, embedded.reshape(*mask.shape, -1).norm(dim=2), logits)


class _Logits(torch.nn.Module):
    """Methods such as DeepLIFT look for the layers inside what they are given."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.inner = network, network.module

    def forward(self, embedded: Tensor, elements: Tensor, mask: Tensor) -> Tensor:
        return self.network.logits_from(embedded, elements, mask)


def saliency() -> Captum:
    """The gradient's size."""
    from captum.attr import Saliency

    return Captum(Saliency)


def input_x_gradient() -> Captum:
    """The gradient times the input."""
    from captum.attr import InputXGradient

    return Captum(InputXGradient)


def integrated_gradients(steps: int = _STEPS) -> Captum:
    """The gradient, averaged on the line from zero to the input, times the input."""
    if not isinstance(steps, int) or steps < 2:
        raise FocuskitError(f"integrated gradients need a whole number of steps from 2, got {steps}")
    from captum.attr import IntegratedGradients

    return Captum(IntegratedGradients, n_steps=steps)
