"""What every fast kernel shares: choosing a backend and using torch's threads.

Kernels are serial and release the GIL. numba's own `parallel=True` would reset torch's thread
count and kill forked loader workers, so ranges of rows are spread over a thread pool instead.
"""

import functools
import importlib.util
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Literal, TypeVar

import numpy as np
import torch
from torch import Tensor

from focuskit.support.compiling import kernel as kernel

Backend = Literal["plain", "numba", "triton"]
T = TypeVar("T")
R = TypeVar("R")

_forced: ContextVar[Backend | None] = ContextVar("backend", default=None)


@contextmanager
def use_backend(name: Backend) -> Iterator[None]:
    """Run every operator on one backend, to compare it with another."""
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


@functools.cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def backend(x: Tensor, proven: bool = True) -> Backend:
    """The fastest backend that takes this tensor.

    A Triton kernel is `proven` once it has matched its twin on a real GPU. Until then it runs only
    under `use_backend`. `torch.export` and `torch.compile` are given the plain twins.
    """
    if torch.compiler.is_compiling():
        return "plain"
    forced = _forced.get()
    if forced:
        return forced
    if x.is_cpu and x.dtype == torch.float32:
        return "numba"
    if proven and x.is_cuda and x.dtype != torch.float64 and _has_triton():
        return "triton"
    return "plain"


def array(x: Tensor) -> np.ndarray:
    """The contiguous array behind a CPU tensor."""
    return x.detach().contiguous().numpy()


def aligned_zeros(*shape: int) -> np.ndarray:
    """Floats that start on a cache line, as torch's do and NumPy's need not. A vector across two lines is slow."""
    return torch.zeros(shape, dtype=torch.float32, device="cpu").numpy()


@functools.cache
def _pool(size: int) -> ThreadPoolExecutor:
    """Threads in which torch itself uses one thread. OpenMP keeps that setting for each thread."""
    pool, everyone = ThreadPoolExecutor(size, thread_name_prefix="focuskit"), threading.Barrier(size)

    def go_alone(_: int) -> None:
        torch.get_num_threads()  # a thread's first reading resets it to the shared setting
        torch.set_num_threads(1)
        everyone.wait()

    if torch.backends.openmp.is_available():
        for _ in pool.map(go_alone, range(size)):
            pass
        torch.set_num_threads(size)  # the last value set is what new threads start with
    return pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def spread(work: Callable[[T], object], tasks: Sequence[T]) -> None:
    """Do `work` on every task, on as many threads as torch may use.

    Threads take tasks as they come free, since one of them may share its core with a torch
    worker that is still spinning after the last matmul.
    """
    pending, threads = iter(tasks), torch.get_num_threads()

    def drain() -> None:
        for task in pending:
            work(task)

    others = [_pool(threads).submit(drain) for _ in range(min(threads, len(tasks)) - 1)]
    drain()
    for other in others:
        if not other.cancel():
            other.result()


def side_by_side(work: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """`work` on every task, without gradients, each task on a single one of torch's number of threads."""
    pool, alone = _pool(torch.get_num_threads()), torch.no_grad()(work)
    return list(pool.map(lambda context, task: context.run(alone, task), [copy_context() for _ in tasks], tasks))


def over_rows(function: Callable[..., None], rows: int, *arguments: object, grain: int) -> None:
    """Call `function(start, stop, *arguments)` on ranges of `grain` rows that cover `rows`."""
    spread(lambda at: function(at, min(at + grain, rows), *arguments), range(0, rows, grain))
