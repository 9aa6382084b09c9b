"""Sharing work among threads without torch, which takes longer to import than a million points take to clean."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

from focuskit.support.progress import track

T = TypeVar("T")
R = TypeVar("R")


def in_threads(work: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """`work` on every task, on as many threads as `OMP_NUM_THREADS` says or else on every core."""
    if len(tasks) == 1:
        return [work(tasks[0])]
    asked = os.environ.get("OMP_NUM_THREADS", "")
    pool = ThreadPoolExecutor(max(1, int(asked)) if asked.isdecimal() else numba.config.NUMBA_NUM_THREADS)
    try:
        return [future.result() for future in track([pool.submit(work, task) for task in tasks], "scoring")]
    finally:
        pool.shutdown(cancel_futures=True)
