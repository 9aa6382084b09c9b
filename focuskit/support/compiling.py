"""Compiling a function with numba. This module does not import torch."""

from collections.abc import Callable
from typing import Any

import numba

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"nnan", "nsz", "reassoc", "contract"}}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, compiled on its first call. The code is kept on disk if any cache folder can be written."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no folder: the install and the home folder are read-only
        return numba.njit(**_OPTIONS)(function)
