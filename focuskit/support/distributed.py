"""Sharing work among the processes that torchrun or accelerate starts. Alone, nothing changes."""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from focuskit.support.progress import track

T = TypeVar("T")
R = TypeVar("R")


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes. Joins the launcher's group on first use."""
    if not distributed.is_available():
        return 0, 1
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
        atexit.register(distributed.destroy_process_group)
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def is_first() -> bool:
    """Whether this is the process that stores what all of them hold."""
    return place()[0] == 0


def shared_map(work: Callable[[T], R], tasks: Sequence[T], description: str) -> list[R]:
    """`work` of every task, in order, in every process. Each task is done by exactly one of them."""
    rank, count = place()
    own = [work(task) for task in track(tasks[rank::count], description)]
    if count == 1:
        return own
    shares: list[Any] = [None] * count
    distributed.all_gather_object(shares, own)
    return [shares[at % count][at // count] for at in range(len(tasks))]


def averaging_gradients(module: nn.Module) -> nn.Module:
    """The module, wrapped so that a backward pass gives every process the mean of all their gradients."""
    if place()[1] == 1:
        return module
    return nn.parallel.DistributedDataParallel(module, broadcast_buffers=False, find_unused_parameters=True)


@torch.no_grad()
def add_up(tensors: Iterable[Tensor], weight: float = 1.0) -> None:
    """Replace each tensor with the weighted sum of its values in all processes."""
    if place()[1] > 1:
        for tensor in tensors:
            distributed.all_reduce(tensor.mul_(weight))


def wait_for_all() -> None:
    """Go on only when every process has come this far."""
    add_up([torch.zeros(1)])
