"""A point-cloud network that focuskit has never seen, with its needs found by trying it."""

from bisect import bisect_left

import torch
from torch import Tensor, nn

from focuskit.network import Network
from focuskit.network.hooks import find_layer, first_tensor
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose

_POINTS = 1024
_LAYOUTS = {"b3n": True, "bn3": False}


class Wrapped(nn.Module):
    """A module from `(B, N, 3)` to logits around one that may take `(B, 3, N)` and give more than logits."""

    def __init__(self, module: nn.Module, transpose: bool) -> None:
        super().__init__()
        self.module, self.transpose = module, transpose
        self.min_elements = 1

    def forward(self, points: Tensor) -> Tensor:
        if points.shape[1] < self.min_elements:
            raise FocuskitError(f"the model needs at least {self.min_elements} points, got {points.shape[1]}")
        return first_tensor(self.module(points.mT.contiguous() if self.transpose else points)).reshape(len(points), -1)

    @torch.no_grad()
    def fault(self, clouds: int, size: int) -> str | None:
        """Why the module cannot run on a batch of this shape, if it cannot."""
        points = torch.rand(clouds, size, 3, generator=torch.Generator().manual_seed(0)) - 0.5
        try:
            self(points.to(next(self.parameters(), points)))
        except Exception as error:  # the user's own code
            return f"{type(error).__name__}: {error}"[:200]
        return None


class WrappedNetwork(Network):
    """Finds the input layout (unless it is given, `b3n` or `bn3`), the classes and the fewest points that run.

    A module that squeezes away a batch axis of one is given every cloud twice.
    """

    def __init__(self, module: nn.Module, layer: str | None, layout: str | None = None) -> None:
        if layer is not None:
            find_layer(module, layer)
        layouts = _LAYOUTS if layout is None else {layout: choose("input", layout, _LAYOUTS)}
        trials = {name: Wrapped(module, transpose).eval() for name, transpose in layouts.items()}
        faults = {name: trial.fault(2, _POINTS) for name, trial in trials.items()}
        fitting = [trials[name] for name, fault in faults.items() if fault is None]
        if not fitting:
            told = "; ".join(f"as {name}, {fault}" for name, fault in faults.items())
            raise FocuskitError(f"the model does not run on clouds of {_POINTS} points: {told}")
        if len(fitting) > 1:
            raise FocuskitError(
                "the model runs on (B, 3, N) and on (B, N, 3); add ,input=b3n or ,input=bn3 to its name"
            )
        [wrapped] = fitting
        wrapped.min_elements = 1 + bisect_left(range(1, _POINTS), True, key=lambda n: wrapped.fault(2, n) is None)
        super().__init__(wrapped, None if layer is None else f"module.{layer}")
        self._copies = 1 if wrapped.fault(1, _POINTS) is None else 2
        with torch.no_grad():
            self.classes = wrapped(torch.rand(2, _POINTS, 3).to(self.device)).shape[1]

    def logits(self, elements: Tensor, mask: Tensor) -> Tensor:
        return super().logits(*self._repeated(elements, mask))[: len(mask)]

    def logits_and_features(self, elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = super().logits_and_features(*self._repeated(elements, mask))
        return logits[: len(mask)], features[: len(mask)]

    def _repeated(self, elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return elements.repeat(self._copies, 1, 1), mask.repeat(self._copies, 1)
