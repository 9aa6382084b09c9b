"""A private stand-in for a module, so that modes and hooks never touch the user's own."""

import copy
import functools
import types
from typing import Any

import torch
from torch import nn

_HOOKS = [name for name in vars(nn.Module()) if "ward_" in name and name != "_is_full_backward_hook"]
_STANDARD = frozenset(vars(nn.Module()))


def unwrapped(module: nn.Module) -> nn.Module:
    """The module inside a compiler's or a parallel wrapper."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    inner = module._modules.get("_orig_mod") if isinstance(module._modules, dict) else None
    return module if inner is None else unwrapped(inner)


def twin(module: nn.Module, evaluating: bool = True) -> nn.Module:
    """A copy of the module's tree that shares its weights, but has modes, hooks and attributes of its own.

    It runs uncompiled, since compiled code skips hooks that were added later.
    """
    twins: dict[int, Any] = {}
    result = _copied(module, twins, evaluating)
    for part in {id(part): part for part in twins.values() if not isinstance(part, torch.jit.ScriptModule)}.values():
        state = vars(part)
        built_in = type(part).__module__.startswith("torch.nn.")
        for name in state.keys() & {"forward"} if built_in else state.keys() - _STANDARD:
            state[name] = _rebound(state[name], twins)
    return result


def _copied(module: nn.Module, twins: dict[int, Any], evaluating: bool) -> nn.Module:
    if id(module) in twins:
        return twins[id(module)]
    inner = unwrapped(module)
    if inner is not module:
        twins[id(module)] = _copied(inner, twins, evaluating)
    elif isinstance(module, torch.jit.ScriptModule):  # its modes live in C++, where only a deep copy has its own
        training = evaluating and any(getattr(part, "training", False) for part in module.modules())
        twins[id(module)] = copy.deepcopy(module).eval() if training else module
    else:
        twins[id(module)] = other = object.__new__(type(module))
        state = vars(other)
        state.update(vars(module))
        for name in (*_HOOKS, "_buffers"):
            state[name] = state[name].copy()
        state["_modules"] = {
            name: None if part is None else _copied(part, twins, evaluating) for name, part in module._modules.items()
        }
        state["training"] = module.training and not evaluating
        state.pop("_compiled_call_impl", None)
        if "use_nested_tensor" in state:  # torch's transformer would give its layers ragged tensors
            state["use_nested_tensor"] = False
    return twins[id(module)]


def _rebound(value: Any, twins: dict[int, Any], depth: int = 3) -> Any:
    """An attribute that reaches modules, such as a bound method or a plain list, made to reach their twins."""
    if isinstance(value, nn.Module):
        return twins.get(id(value), value)
    if not depth or not (callable(value) or type(value) in (list, tuple, dict)):
        return value
    inner = functools.partial(_rebound, twins=twins, depth=depth - 1)
    if isinstance(value, types.MethodType):
        return types.MethodType(value.__func__, inner(value.__self__))
    if isinstance(value, functools.partial):
        return functools.partial(inner(value.func), *map(inner, value.args), **value.keywords)
    if isinstance(value, types.FunctionType):
        compiled = getattr(value, "_torchdynamo_orig_callable", None)
        return _with_cells(value, inner) if compiled is None else inner(compiled)
    if isinstance(value, dict) and callable(next(iter(value.values()), None)):
        return {key: inner(each) for key, each in value.items()}
    if isinstance(value, list | tuple) and value and (callable(value[0]) or isinstance(value[0], list | tuple)):
        return type(value)(map(inner, value))
    return value


def _with_cells(function: types.FunctionType, change: Any) -> types.FunctionType:
    """A closure whose captured values have gone through `change`."""
    if not function.__closure__:
        return function
    cells = [
        cell if cell == types.CellType() else types.CellType(change(cell.cell_contents))
        for cell in function.__closure__
    ]
    other = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__, tuple(cells))
    other.__kwdefaults__ = function.__kwdefaults__
    return other
