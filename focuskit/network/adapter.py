"""Any `nn.Module`, seen as a function of a ragged batch of elements."""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from focuskit.data.batch import checked, close_up
from focuskit.data.samples import Samples
from focuskit.network.hooks import evaluating, find_layer, first_tensor, probe, rewriting
from focuskit.network.output import Output
from focuskit.network.protocols import Kind, OffersLayers
from focuskit.support.errors import FocuskitError

Channels = Literal["first", "last"]
_recording: ContextVar[tuple[Sequence[str], dict[str, Tensor]] | None] = ContextVar("recording", default=None)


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
        self.layer_name = layer
        self.layer_named = layer is not None
        self.width: int | None = None
        self.default_influence = "argmax"
        self.output = Output()
        self.kind: Kind = getattr(module, "element_kind", "set")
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

    def split(self, *inputs: Any, **named: Any) -> tuple[Tensor, Tensor]:
        """What the module takes, or elements and a mask, as checked elements and their mask."""
        elements, *rest = inputs or [named["elements"]]
        return checked(torch.as_tensor(elements).to(self.device), rest[0] if rest else named.get("mask"))

    def batches(self, data: Any) -> Iterator[tuple[Tensor, Tensor, Tensor | None]]:
        """The elements, the mask and any labels of each batch of a user's data."""
        for batch in [data] if isinstance(data, Tensor | Samples) else data:
            if isinstance(batch, Samples):
                yield *self.split(batch.elements, batch.mask), batch.labels
                continue
            elements, *rest = [batch] if isinstance(batch, Tensor) else batch
            masks = [part for part in rest if part.dtype == torch.bool and part.ndim == 2]
            yield *self.split(elements, *masks), next((part for part in rest if part.ndim == 1), None)

    def restore(self, logits: Tensor, mask: Tensor) -> Tensor:
        """The core's logits in the shape and scale of the module's own output. `mask` is the one from `split`."""
        return self.output.from_logits(logits)

    def layers(self) -> list[str]:
        """A few layers, from shallow to deep, whose rows can be given to elements."""
        if isinstance(self.module, OffersLayers):
            return list(self.module.layer_names)
        return [self.layer_name or "features"]

    def with_layer(self, name: str) -> Self:
        """The same network with its features read at another layer."""
        other = copy.copy(self)
        if name not in self.layers():
            other.layer, other.layer_name = find_layer(self.module, name), name
        return other

    def describe(self) -> str:
        """What was found out about the module, in plain words."""
        return f"The model gives {self.output.describe()}."

    @contextmanager
    def running(self, seed: int = 0) -> Iterator[None]:
        """The context for passes: eval mode, without gradients."""
        with evaluating(self.module), torch.no_grad():
            yield

    @contextmanager
    def recording(self, names: Sequence[str]) -> Iterator[dict[str, Tensor]]:
        """The features `(B, N, C)` of these layers, from the first pass that this thread makes in the block."""
        features: dict[str, Tensor] = {}
        token = _recording.set((names, features))
        try:
            yield features
        finally:
            _recording.reset(token)

    def record(self, elements: Tensor, mask: Tensor) -> None:
        """Fill an open recording."""
        names, features = _recording.get() or ((), {})
        if not names or features:
            return
        if isinstance(self.module, OffersLayers):
            layers = self.module.logits_and_layers(elements, None if mask.all() else mask)[1]
            features.update({name: layers[name] for name in names})
        else:
            features.update({name: self.with_layer(name).logits_and_features(elements, mask)[1] for name in names})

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
