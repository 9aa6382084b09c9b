"""Compiling a function with numba. This module does not import torch."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_FAST_MATH = {"nnan", "nsz", "reassoc", "contract"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
_CHECKED = {(0, 68)}  # the releases of numba whose private cache `_QuickCache` is known to fit


class _QuickCache(FunctionCache):
    """Loads machine code without first importing numba's whole compiler, which takes a third of a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # the code calls numba's memory management
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, compiled on its first call. The code is kept on disk if any cache folder can be written."""
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no folder: the install and the home folder are read-only
        return numba.njit(**_OPTIONS)(function)
    if numba.version_info.short in _CHECKED:
        compiled._cache = _QuickCache(function)
    return compiled
