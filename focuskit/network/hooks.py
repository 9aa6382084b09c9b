"""Reading what passes through a module: the outputs of its layers, or of single operations."""

import difflib
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from focuskit.support.errors import FocuskitError

OPERATION = "op:"
Watcher = Callable[[str, tuple[Any, ...], object], None]


class Site(NamedTuple):
    """Where a tensor appears in a pass.

    Attributes:
        name: of a submodule, or `op:` and the name of an operation.
        call: how often that was called before.
        position: among the tensors that it gave. Negative numbers count those that it took.
    """

    name: str
    call: int = 0
    position: int = 0


def find_layer(module: nn.Module, name: str) -> nn.Module:
    """The submodule of that dotted name."""
    layers = dict(module.named_modules(remove_duplicate=False))
    if name not in layers:
        close = difflib.get_close_matches(name, [known for known in layers if known], n=5, cutoff=0)
        raise FocuskitError(f"the model has no layer {name!r}; the closest are: {', '.join(close)}")
    return layers[name]


def tensors_in(value: object, name: str = "") -> dict[str, Tensor]:
    """The tensors in an output, by their keys or positions."""
    if isinstance(value, Tensor):
        return {name: value}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__") and not isinstance(value, Mapping):
        value = {key: getattr(value, key) for key in value.__dataclass_fields__}
    if not isinstance(value, Mapping | tuple | list):
        return {}
    entries = value.items() if isinstance(value, Mapping) else enumerate(value)
    found = (tensors_in(each, f"{name}.{key}" if name else str(key)) for key, each in entries)
    return {key: tensor for each in found for key, tensor in each.items()}


@contextmanager
def rewriting(layer: nn.Module, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """For the block, the layer gives `change(output)` in place of its output."""
    with layer.register_forward_hook(lambda _layer, _inputs, output: change(output)):
        yield


class Taps:
    """Collects tensors from one pass, in the order in which they appear.

    Args:
        sites: those whose values are kept. They are copied, since an in-place operation may follow.
        survey: keep an empty tensor of the right shape for every submodule, or every operation, instead.
        watcher: is told the name, inputs and output of every operation.
    """

    def __init__(self, sites: Collection[Site] = (), survey: str | None = None, watcher: Watcher | None = None) -> None:
        self.sites, self.survey, self.watcher = sites, survey, watcher
        self._thread = threading.get_ident()
        self.seen: dict[Site, Tensor] = {}
        self._calls: Counter[str] = Counter()

    @contextmanager
    def on(self, module: nn.Module) -> Iterator[None]:
        """Listen to this module, which has to be a twin, for the block."""
        names = {site.name for site in self.sites}
        layers = {name: module.get_submodule(name) for name in names if not name.startswith(OPERATION)}
        if self.survey == "layers":
            layers = {name: layer for name, layer in module.named_modules() if name}
        with ExitStack() as stack:
            for name, layer in layers.items():
                if not isinstance(layer, torch.jit.ScriptModule):
                    stack.enter_context(layer.register_forward_hook(partial(self._hook, name)))
            if self.survey == "operations" or len(layers) < len(names):
                stack.enter_context(watching(lambda name, _inputs, output: self._see(OPERATION + name, (), output)))
            if self.watcher is not None:
                stack.enter_context(watching(self.watcher))
            yield

    def _hook(self, name: str, _layer: nn.Module, inputs: object, output: object) -> None:
        if threading.get_ident() == self._thread:  # the parts of a batch may share one twin
            self._see(name, inputs, output)

    def _see(self, name: str, inputs: object, output: object) -> None:
        call = self._calls[name]
        self._calls[name] += 1
        taken = {-at: tensor for at, tensor in enumerate(tensors_in(inputs).values(), 1)}
        for position, tensor in (taken | dict(enumerate(tensors_in(output).values()))).items():
            site = Site(name, call, position)
            if site in self.sites:
                self.seen[site] = tensor.clone()
            elif self.survey and tensor.is_floating_point() and tensor.layout == torch.strided and not tensor.is_nested:
                self.seen[site] = torch.empty(tensor.shape, device="meta")


@contextmanager
def watching(see: Watcher) -> Iterator[None]:
    """For the block, `see` gets the name, inputs and output of this thread's operations, even in scripted code."""
    gradients = torch.is_grad_enabled()
    # Inference mode and the optimiser of scripted code would each give other operations.
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(gradients),
        torch.jit.optimized_execution(False),
        _Watching(see),
    ):
        yield


class _Watching(TorchDispatchMode):
    def __init__(self, see: Watcher) -> None:
        super().__init__()
        self.see = see

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Saves the seconds that importing the compiler takes."""
        return False

    def __torch_dispatch__(self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        output = function(*args, **(kwargs or {}))
        if not function.is_view:
            self.see(function.overloadpacket.__name__.strip("_"), args, output)
        return output


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode for the block, for a module that focuskit is training. A user's own runs in `Network.running`."""
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True
