"""A call of a module, taken apart into named tensors and put together again."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from focuskit.support.errors import FocuskitError

Tensors = dict[str, Tensor]
LABEL_NAMES = ("labels", "label", "y", "targets", "target")


@dataclass(frozen=True)
class Parameters:
    """The parameters of a module's `forward`.

    Attributes:
        names: all of them, in order.
        positional: those that can be given by position.
        required: those without a default.
        open_ended: it also takes any other keyword.
    """

    names: tuple[str, ...]
    positional: tuple[str, ...]
    required: tuple[str, ...]
    open_ended: bool = False

    @classmethod
    def of(cls, module: nn.Module) -> "Parameters":
        """Those of an eager or a scripted module."""
        schema = getattr(module.forward, "schema", None)
        if schema is not None:
            listed = schema.arguments[1:]
            names = tuple(each.name for each in listed)
            return cls(names, names, tuple(each.name for each in listed if not each.has_default_value()))
        found = inspect.signature(module.forward).parameters.values()
        plain = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        return cls(
            tuple(each.name for each in plain),
            tuple(each.name for each in plain if each.kind != each.KEYWORD_ONLY),
            tuple(each.name for each in plain if each.default is each.empty),
            any(each.kind == each.VAR_KEYWORD for each in found),
        )

    def bind(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments by name. A lone dict or graph whose keys are the parameters is spread over them."""
        if len(inputs) == 1 and not named and (isinstance(inputs[0], Mapping) or is_graph(inputs[0])):
            entries = _entries(inputs[0])
            # A parameter that takes a whole graph is often called `batch` or `x`, as its entries are.
            least = 2 if is_graph(inputs[0]) else 1
            shared = entries.keys() & set(self.names if is_graph(inputs[0]) else self.required or self.names)
            if len(shared) >= least or (self.open_ended and not self.names):
                spread = {name: value for name, value in entries.items() if name in self.names or not self.names}
                return {name: None for name in self.required if name == "x"} | spread
        names = [*self.names, *map(str, range(len(self.names), len(inputs)))]
        return dict(zip(names, inputs, strict=False)) | dict(named)


@dataclass(frozen=True)
class Slot:
    """The place of a tensor in a call."""

    name: str


class GraphSlots(dict[str, Any]):
    """The entries of a PyTorch Geometric `Data` or `Batch`."""


@dataclass(frozen=True)
class Call:
    """The arguments of one call, with a `Slot` in place of each tensor."""

    parameters: Parameters
    template: Mapping[str, Any]

    def __call__(self, module: nn.Module, tensors: Tensors) -> Any:
        """The module's output with these tensors in the slots. A tensor that has no slot is passed by its name."""
        arguments = {name: _filled(value, tensors) for name, value in self.template.items()}
        arguments |= {name: tensor for name, tensor in tensors.items() if "." not in name}
        order = [*self.parameters.positional, *filter(str.isdecimal, arguments)]
        leading = next((at for at, name in enumerate(order) if name not in arguments), len(order))
        return module(*[arguments.pop(name) for name in order[:leading]], **arguments)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that are neither tensors nor containers."""
        return {name: value for name, value in self.template.items() if isinstance(value, bool | int | float | str)}


def take_apart(parameters: Parameters, arguments: Mapping[str, Any]) -> tuple[Call, Tensors]:
    """The call and its tensors. One inside a dict, list or graph is named as in `data.x`."""
    tensors: Tensors = {}
    return Call(parameters, {name: _emptied(value, name, tensors) for name, value in arguments.items()}), tensors


def is_graph(value: object) -> bool:
    """Whether this is a data object of PyTorch Geometric, which is not imported to find out."""
    return any(kind.__name__ == "BaseData" and "torch_geometric" in kind.__module__ for kind in type(value).__mro__)


def last_name(name: str) -> str:
    """`x` for `data.x`."""
    return name.rpartition(".")[2].lower()


def as_tensor(value: Tensor | np.ndarray) -> Tensor:
    """A tensor, or any array of numbers as one."""
    if isinstance(value, Tensor):
        return value.detach()
    if value.dtype.kind not in "biuf":
        raise FocuskitError(f"expected an array of numbers, got one of {value.dtype}")
    wide_unsigned = value.dtype.kind == "u" and value.itemsize > 1  # torch can hardly compute with these
    return torch.from_numpy(np.array(value, np.int64 if wide_unsigned else value.dtype.newbyteorder("="), order="C"))


def _entries(value: Any) -> dict[str, Any]:
    """What a dict or graph holds beside its labels. A graph on its own becomes a batch of one."""
    if not is_graph(value):
        return {name: each for name, each in value.items() if name not in LABEL_NAMES}
    if hasattr(value, "node_types"):
        raise FocuskitError("graphs with several types of node are not supported; use to_homogeneous()")
    entries = {name: each for name, each in value.to_dict().items() if isinstance(each, Tensor) and name != "y"}
    batch = entries.get("batch", torch.zeros(value.num_nodes, dtype=torch.long))
    return entries | {"batch": batch, "ptr": entries.get("ptr", torch.tensor([0, len(batch)]))}


def _emptied(value: Any, name: str, tensors: Tensors) -> Any:
    if isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind not in "US"):
        tensor = as_tensor(value)
        if tensor.layout != torch.strided or tensor.is_complex():
            raise FocuskitError(f"the input {name} is sparse or complex, which is not supported")
        tensors[name] = tensor
        return Slot(name)
    if isinstance(value, Mapping) or is_graph(value):
        slots = {key: _emptied(each, f"{name}.{key}", tensors) for key, each in _entries(value).items()}
        return GraphSlots(slots) if is_graph(value) else slots
    if type(value) in (list, tuple):
        return type(value)(_emptied(each, f"{name}.{at}", tensors) for at, each in enumerate(value))
    return value


def _filled(value: Any, tensors: Tensors) -> Any:
    if isinstance(value, Slot):
        return tensors.get(value.name)
    if isinstance(value, GraphSlots):
        from torch_geometric.data import Batch

        return Batch(**{key: _filled(each, tensors) for key, each in value.items()})
    if isinstance(value, dict):
        return {key: _filled(each, tensors) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_filled(each, tensors) for each in value)
    return value
