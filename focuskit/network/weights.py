"""Weights that other programs saved, read without running any code that the file names."""

import argparse
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError

_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")
_USUAL_KEYS = ("model_state_dict", "model_state", "state_dict", "model")


class _Ignored:
    """Stands in for the NumPy values that training scripts store beside the weights."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def read_weights(path: Path) -> dict[str, Tensor]:
    """The state dict in a `torch.save` or safetensors file: on the CPU, unnested, without `module.`."""
    numpy_names = ["numpy.dtype", "numpy.ndarray"]
    numpy_names += [f"numpy.{core}.multiarray.{n}" for core in ("core", "_core") for n in ("scalar", "_reconstruct")]
    harmless: list[Any] = [argparse.Namespace, *((_Ignored, name) for name in numpy_names)]
    try:
        if path.suffix == ".safetensors":
            stored = safetensors.torch.load_file(path)
        else:
            # torch warns of the pickle protocol in any file that is no pickle
            with torch.serialization.safe_globals(harmless), warnings.catch_warnings(action="ignore"):
                stored = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise FocuskitError(f"{path} cannot be read: {error.strerror or error}") from error
    except Exception as error:  # a damaged pickle raises whatever its next opcode trips over
        if code := re.search(r"GLOBAL (\S+)", str(error)):
            raise FocuskitError(f"{path} holds pickled code ({code[1]}); save the model's state_dict()") from error
        raise FocuskitError(f"{path} is not a checkpoint, or is cut short") from error
    found = _state_dicts(stored)
    usual = [name for name in _USUAL_KEYS if name in found]
    if len(found) != 1 and not usual:
        raise FocuskitError(
            f"{path} holds " + (f"several sets of weights: {', '.join(found)}" if found else "no weights")
        )
    state = found[(usual or list(found))[0]]
    if broken := [key for key, value in state.items() if not value.isfinite().all()]:
        raise FocuskitError(f"{path} holds NaN or infinite values in {_some(broken)}")
    return {_WRAPPERS.sub("", key): value for key, value in state.items()}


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
    if listed := [f"{kind}: {_some(keys)}" for kind, keys in differences.items() if keys]:
        raise FocuskitError(f"{verdict} ({'; '.join(listed)})")


def _state_dicts(stored: object, name: str = "", depth: int = 3) -> dict[str, dict[str, Tensor]]:
    if not isinstance(stored, dict) or not stored or not depth:
        return {}
    if all(isinstance(key, str) and isinstance(value, Tensor) for key, value in stored.items()):
        return {name: stored}
    inner = (_state_dicts(value, key, depth - 1) for key, value in stored.items() if isinstance(key, str))
    return {key: state for found in inner for key, state in found.items()}


def _some(keys: list[str], shown: int = 6) -> str:
    return ", ".join(keys[:shown]) + (f" and {len(keys) - shown} more" if len(keys) > shown else "")
