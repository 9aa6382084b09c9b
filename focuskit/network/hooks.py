"""Reading a layer of an unmodified module."""

import difflib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from torch import Tensor, nn

from focuskit.support.errors import FocuskitError


def find_layer(module: nn.Module, name: str) -> nn.Module:
    """The submodule of that dotted name."""
    layers = dict(module.named_modules())
    if name not in layers:
        close = difflib.get_close_matches(name, [known for known in layers if known], n=5, cutoff=0)
        raise FocuskitError(f"the model has no layer {name!r}; the closest are: {', '.join(close)}")
    return layers[name]


def first_tensor(output: object) -> Tensor:
    """The tensor in an output: itself, its `logits` entry, or else its first tensor."""
    if isinstance(output, Mapping):
        output = output["logits"] if "logits" in output else list(output.values())
    for candidate in output if isinstance(output, tuple | list) else [output]:
        if isinstance(candidate, Tensor):
            return candidate
    raise FocuskitError(f"expected a tensor, or a tuple or dict with one, got {type(output).__name__}")


@contextmanager
def probe(layer: nn.Module) -> Iterator[list[Tensor]]:
    """Collect the layer's outputs, one per call, and leave the module as it was found.

    An output is copied, because an in-place activation may follow the layer.
    """
    seen: list[Tensor] = []
    handle = layer.register_forward_hook(lambda _layer, _inputs, output: seen.append(first_tensor(output).clone()))
    try:
        yield seen
    finally:
        handle.remove()


@contextmanager
def rewriting(layer: nn.Module, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """For the block, the layer gives `change(output)` in place of its output."""
    with layer.register_forward_hook(lambda _layer, _inputs, output: change(output)):
        yield


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode for the block; afterwards each submodule is back in its own mode."""
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True
