"""Compiling a function with numba. This module does not import torch."""

from collections.abc import Callable
from typing import Any

import numba

_FAST_MATH = {"nnan", "nsz", "reassoc", "contract"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, compiled on its first call. The code is kept on disk if any cache folder can be written."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no folder: the install and the home folder are read-only
        return numba.njit(**_OPTIONS)(function)
