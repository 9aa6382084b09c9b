"""Weights that other programs saved, read without running any code that the file names."""

import pickle
import re
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from focuskit.support.errors import FocuskitError

_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")
_USUAL_KEYS = ("model_state_dict", "model_state", "state_dict", "model")
_USUAL_PREFIXES = ("", "model.", "net.", "network.")
_DATA = re.compile(
    r".*\.[A-Z]\w*|(collections|datetime|pathlib|numpy)\..*|(__builtin__|builtins)\.(dict|list|int|float|long|str)"
)
_MOST_TYPES = 64


class _Ignored:
    """Stands in for a value that a training script stored beside the weights, such as a NumPy number."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


class _Container:
    """Stands in for an object that may hold entries, such as a trainer's settings."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


def read_weights(path: Path) -> dict[str, Tensor]:
    """The state dict in a `torch.save` or safetensors file: on the CPU, unnested, without `module.`."""
    replaced: list[str] = []
    try:
        stored = safetensors.torch.load_file(path) if path.suffix == ".safetensors" else _unpickled(path, replaced)
    except FocuskitError:
        raise
    except OSError as error:
        raise FocuskitError(f"{path} cannot be read: {error.strerror or error}") from error
    except Exception as error:  # a damaged pickle raises whatever its next opcode trips over
        if "TorchScript" in str(error):
            raise FocuskitError(f"{path} is a TorchScript program; load it in a factory, as --model my:load") from error
        raise (_holds_code(path, replaced[-1]) if replaced else _damaged(path)) from error
    found = _state_dicts(stored)
    usual = [name for name in _USUAL_KEYS if name in found]
    if not found:
        raise _holds_code(path, replaced[0]) if replaced else FocuskitError(f"{path} holds no weights")
    if len(found) > 1 and not usual:
        raise FocuskitError(f"{path} holds several sets of weights: {', '.join(found)}")
    state = found[(usual or list(found))[0]]
    broken = [key for key, value in state.items() if _is_broken(key, value)]
    if broken:
        raise FocuskitError(f"{path} holds NaN or infinite values in {_some(broken)}")
    return {_WRAPPERS.sub("", key): value for key, value in state.items()}


def load_foreign(module: nn.Module, weights: Mapping[str, Tensor], source: object) -> None:
    """Load all of a module's weights from keys that may have a trainer's or a compiler's prefix, or none."""
    own = module.state_dict()
    names = {_uncompiled(_WRAPPERS.sub("", key)): key for key in own}
    expected = {name: own[key] for name, key in names.items()}
    weights = {_uncompiled(key): value for key, value in weights.items()}
    fitting = [prefix for prefix in prefixes(weights) if all(prefix + name in weights for name in names)]
    fitting = [prefix for prefix in fitting if prefix in _USUAL_PREFIXES][:1] or fitting
    if len(fitting) > 1:
        raise FocuskitError(f"{source} holds several sets of weights, under {', '.join(fitting)}")
    best = max(prefixes(weights), key=lambda prefix: sum(prefix + name in weights for name in names))
    found = under(weights, fitting[0] if fitting else best)
    check_fit(found, expected, f"{source} does not fit {type(module).__name__}")
    module.load_state_dict({names[name]: value for name, value in found.items()})


def prefixes(keys: Iterable[str]) -> list[str]:
    """The empty prefix, and every one of up to three names that a key begins with."""
    parts = [key.split(".")[:-1] for key in keys]
    return list(dict.fromkeys(["", *(".".join([*each[:count], ""]) for count in (1, 2, 3) for each in parts)]))


def under(weights: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The weights whose keys have this prefix, without it. The rest is the trainer's, such as its loss's weights."""
    return {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}


def check_fit(found: Mapping[str, Tensor], expected: Mapping[str, Tensor], verdict: str) -> None:
    """Raise unless both have the same keys and shapes, naming those that differ."""
    differences = {
        "missing": [key for key in expected if key not in found],
        "unexpected": [key for key in found if key not in expected],
        "wrong shape": [
            f"{key} {tuple(found[key].shape)} for {tuple(like.shape)}"
            for key, like in expected.items()
            if key in found and found[key].shape != like.shape
        ],
    }
    listed = [f"{kind}: {_some(keys)}" for kind, keys in differences.items() if keys]
    if listed:
        raise FocuskitError(f"{verdict} ({'; '.join(listed)})")


def _unpickled(path: Path, replaced: list[str]) -> object:
    """What the file holds, with a stand-in for each class that it names. Their names are added to `replaced`."""
    while len(replaced) < _MOST_TYPES:
        stand_ins: list[Any] = [(_Ignored if _is_value(name) else _Container, name) for name in replaced]
        try:
            # torch warns of the pickle protocol in any file that is no pickle
            with _allowing_only(stand_ins), warnings.catch_warnings(action="ignore"):
                return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            named = re.search(r"GLOBAL (\S+)", str(error))
            if named is None:
                raise
            name = named[1] if "." in named[1] else f"builtins.{named[1]}"
            if name in replaced or not _DATA.fullmatch(name):
                raise _holds_code(path, named[1]) from error
            replaced.append(name)
    raise _holds_code(path, replaced[0])


@contextmanager
def _allowing_only(stand_ins: list[Any]) -> Iterator[None]:
    """Libraries such as PyTorch Geometric allow classes of their own, which would get no stand-in."""
    others = torch.serialization.get_safe_globals()
    torch.serialization.clear_safe_globals()
    try:
        with torch.serialization.safe_globals(stand_ins):
            yield
    finally:
        torch.serialization.add_safe_globals(others)


def _is_value(name: str) -> bool:
    return name.startswith(("numpy.", "pathlib.", "datetime."))


def _is_broken(key: str, value: Tensor) -> bool:
    """A stored attention mask is rightly infinite."""
    return value.is_floating_point() and not (~value.isnan() if "mask" in key else value.isfinite()).all()


def _uncompiled(key: str) -> str:
    return key.replace("_orig_mod.", "")


def _holds_code(path: Path, name: str) -> FocuskitError:
    return FocuskitError(f"{path} holds pickled code ({name}); save the model's state_dict()")


def _damaged(path: Path) -> FocuskitError:
    return FocuskitError(f"{path} is not a checkpoint, or is cut short")


def _state_dicts(stored: object, name: str = "", depth: int = 3) -> dict[str, dict[str, Tensor]]:
    if not isinstance(stored, dict) or not stored or not depth:
        return {}
    if all(isinstance(key, str) and isinstance(value, Tensor) for key, value in stored.items()):
        return {name: stored}
    inner = (_state_dicts(value, key, depth - 1) for key, value in stored.items() if isinstance(key, str))
    return {key: state for found in inner for key, state in found.items()}


def _some(keys: list[str], shown: int = 6) -> str:
    return ", ".join(keys[:shown]) + (f" and {len(keys) - shown} more" if len(keys) > shown else "")
