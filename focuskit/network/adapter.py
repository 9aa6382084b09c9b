"""Any `nn.Module`, seen as a function of a ragged batch of elements."""

import inspect
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from focuskit.data.batch import close_up
from focuskit.network.hooks import find_layer, first_tensor, probe, rewriting
from focuskit.support.errors import FocuskitError

Channels = Literal["first", "last"]


class Network:
    """Runs a module on elements `(B, N, ...)` under a `(B, N)` mask, without changing it.

    A module whose `forward` has a `mask` parameter is given the mask, or nothing if all elements
    are valid. Any other module never sees padding: samples of one size are run together.

    Args:
        module: gives logits, alone or in a tuple or dict.
        layer: the submodule whose output has a feature vector per element. Not needed by gradient
            providers, nor if the module has a method `logits_and_features(elements[, mask])`.
        input_channels: "first" if the module takes `(B, C, N)`.
        feature_channels: the same for the layer's output; found out if left open.
        min_elements: the fewest elements the module can run on. Refocusing keeps at least these.
        embedding: the submodule that turns integer elements, such as token ids, into vectors.
            Gradients are taken at its output. A module may name it in `embedding_layer`.
    """

    def __init__(
        self,
        module: nn.Module,
        layer: str | None = None,
        *,
        input_channels: Channels = "last",
        feature_channels: Channels | None = None,
        min_elements: int | None = None,
        embedding: str | None = None,
    ) -> None:
        self.module = module
        self.layer = None if layer is None else find_layer(module, layer)
        self.input_channels = input_channels
        self.feature_channels = feature_channels
        self.min_elements: int = min_elements or getattr(module, "min_elements", 1)
        embedding = embedding or getattr(module, "embedding_layer", None)
        self.embedding = None if embedding is None else find_layer(module, embedding)
        self.takes_mask = "mask" in inspect.signature(module.forward).parameters

    @property
    def device(self) -> torch.device:
        """Where the module's weights are."""
        return next(self.module.parameters(), torch.empty(0)).device

    def logits(self, elements: Tensor, mask: Tensor) -> Tensor:
        """`(B, classes)`."""
        return self._run(lambda x, **given: (self._logits(x, **given),), elements, mask)[0]

    def member_logits(self, elements: Tensor, mask: Tensor) -> Tensor:
        """`(B, members, classes)`: a module that is a vote may have this method, to train each voter."""
        if members := getattr(self.module, "member_logits", None):
            return members(elements, mask=None if mask.all() else mask)
        return self.logits(elements, mask)[:, None]

    def logits_and_features(self, elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """`(B, classes)` and `(B, N, C)`. Features at padding mean nothing."""
        if self.layer is None and not hasattr(self.module, "logits_and_features"):
            raise FocuskitError("name the layer that holds a feature vector per element, or use a gradient provider")
        call: Callable[..., tuple[Tensor, ...]] = self._probed
        if self.layer is None:
            call = self.module.logits_and_features  # type: ignore[assignment]
        logits, features = self._run(call, elements, mask)
        return logits, features

    def embed(self, elements: Tensor) -> Tensor:
        """What gradients are taken at, `(B, N, ...)`: the embedding layer's output, or else the elements."""
        if self.embedding is not None:
            return self.embedding(elements)
        if not elements.is_floating_point():
            raise FocuskitError("integer elements have no gradient; name the layer that embeds them with embedding=")
        return elements

    def logits_from(self, embedded: Tensor, elements: Tensor, mask: Tensor) -> Tensor:
        """The logits with `embedded` in place of `embed(elements)`."""
        if (layer := self.embedding) is None:
            return self.logits(embedded, mask)

        def call(rows: Tensor, **given: Tensor) -> tuple[Tensor]:
            with rewriting(layer, lambda _output: embedded.flatten(0, 1)[rows]):
                return (self._logits(elements.flatten(0, 1)[rows], **given),)

        return self._run(call, torch.arange(mask.numel(), device=mask.device).view_as(mask), mask)[0]

    def _run(self, call: Callable[..., tuple[Tensor, ...]], elements: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """`call` gives logits, then any tensors with a row per element."""
        if mask.all():
            return call(elements)
        if self.takes_mask:
            return call(elements, mask=mask)
        sizes = mask.sum(dim=1)
        outputs: list[Tensor] = []
        for size in sizes.unique():
            chosen = sizes == size
            logits, *maps = call(close_up(elements[chosen], mask[chosen])[0])
            outputs = outputs or [
                logits.new_zeros(len(mask), logits.shape[1]),
                *(each.new_zeros(*mask.shape, each.shape[2]) for each in maps),
            ]
            outputs[0][chosen] = logits
            for output, each in zip(outputs[1:], maps, strict=True):
                output[mask & chosen[:, None]] = each.flatten(0, 1)
        return tuple(outputs)

    def _logits(self, elements: Tensor, **given: Tensor) -> Tensor:
        inputs = elements.movedim(1, -1).contiguous() if self.input_channels == "first" else elements
        return first_tensor(self.module(inputs, **given)).reshape(len(elements), -1)

    def _probed(self, elements: Tensor, **given: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = self._read_layer(elements, **given)
        batch, size = elements.shape[:2]
        if self.feature_channels is None and features.shape[1:] == (size, size):
            # As many channels as elements: only the elements' axis grows with one more of them.
            longer = self._read_layer(torch.cat([elements[:1], elements[:1, :1]], dim=1))[1]
            self.feature_channels = "last" if longer.shape[1] > size else "first"
        if self.feature_channels == "first" or (self.feature_channels is None and features.shape[1] != size):
            features = features.mT
        if features.shape[:2] != (batch, size):
            shape = tuple(features.shape)
            raise FocuskitError(f"the layer gives shape {shape}, not a feature vector for each of {size} elements")
        return logits, features

    def _read_layer(self, elements: Tensor, **given: Tensor) -> tuple[Tensor, Tensor]:
        assert self.layer is not None
        with probe(self.layer) as seen:
            logits = self._logits(elements, **given)
        if not seen:
            raise FocuskitError("the model did not call the named layer")
        features = seen[-1]
        return logits, features.flatten(2) if features.ndim > 2 else features[..., None]
