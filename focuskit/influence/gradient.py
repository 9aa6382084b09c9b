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
        logits = network.logits(elements, mask)
        # Methods that hook the module's layers expect one call of it.
        step = len(mask) if network.in_one_call(elements, mask) else 1
        with torch.inference_mode(False):
            given = (each.clone().split(step) for each in (elements, mask, network.output.labels(logits)))
            parts = [self._attribute(network, *part) for part in zip(*given, strict=True)]
        scores, tiebreak = map(torch.cat, zip(*parts, strict=True))
        return Influence(scores, tiebreak, logits)

    def _attribute(self, network: Network, elements: Tensor, mask: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            embedded = network.embed(elements)
        scored = _Scored(network)
        try:
            with torch.enable_grad():
                attribution = self.method(scored).attribute(
                    embedded.clone().requires_grad_(),
                    target=answers if scored.plain else 0,
                    additional_forward_args=(elements, mask, answers),
                    **self.options,
                )
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError):
                raise
            raise FocuskitError(f"the model has no gradient for its input: {str(error).splitlines()[0]}") from error
        scores = attribution.detach().abs().reshape(*mask.shape, -1).float().sum(dim=2)
        # Behind max pooling many gradients are exactly zero, so ties fall back on the elements.
        return scores, embedded.reshape(*mask.shape, -1).float().norm(dim=2)


class _Scored(torch.nn.Module):
    """The logits, or the one score of any other kind of answer.

    It is a module because methods such as DeepLIFT look for the layers inside what they are given.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.inner, output = network, network.module, network.output
        self.plain = output.scale == "logits" and not (output.single or output.per_element or output.multi_label)

    def forward(self, embedded: Tensor, elements: Tensor, mask: Tensor, answers: Tensor) -> Tensor:
        logits = self.network.logits_from(embedded, elements, mask)
        return logits if self.plain else self.network.output.target(logits, answers, mask)[:, None]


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
