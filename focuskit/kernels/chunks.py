"""Running a module on a batch in parts, side by side where that is safe."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn

from focuskit.data.batch import cache_sized
from focuskit.kernels.dispatch import side_by_side

R = TypeVar("R")
_MOST_ELEMENTS = 2**14  # larger samples keep all threads busy alone, and would multiply the memory


def in_parts(work: Callable[[slice], R], elements: Tensor, module: nn.Module | None) -> list[R]:
    """`work` on each cache-sized slice of the batch, in order.

    If the `module` that the work runs has `reentrant = True`, inference on the CPU gives each
    thread slices of its own. That is faster than sharing every small operation among the threads.
    """
    if torch.compiler.is_compiling():
        return [work(slice(None))]
    parts, threads = cache_sized(elements, getattr(module, "elements_at_once", None)), torch.get_num_threads()
    small = elements.is_cpu and elements.shape[1] <= _MOST_ELEMENTS
    if not (small and 1 < threads < 2 * len(elements) and _can_share(module)):
        return [work(part) for part in parts]
    count = min(len(elements), math.ceil(len(parts) / threads) * threads)
    return side_by_side(
        work, [slice(*ends) for ends in pairwise(len(elements) * at // count for at in range(count + 1))]
    )


def _can_share(module: nn.Module | None) -> bool:
    """Autograd and autocast belong to the calling thread, and hooks expect their calls in order."""
    return (
        module is not None
        and getattr(module, "reentrant", False)
        and torch.backends.openmp.is_available()
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        and not any(part.training or part._forward_hooks or part._forward_pre_hooks for part in module.modules())
    )
