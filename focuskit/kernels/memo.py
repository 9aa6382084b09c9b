"""Work that a network, its influence provider and a policy would each repeat on one batch."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Memory = dict[Hashable, Any]
R = TypeVar("R")

_memory: ContextVar[Memory | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(memory: Memory) -> Iterator[Memory]:
    """For the block, `recall` reads from this memory and adds to it."""
    token = _memory.set(memory)
    try:
        yield memory
    finally:
        _memory.reset(token)


def recall(key: Hashable, compute: Callable[[], R]) -> R:
    """`compute()`, or what it gave for this key before, if a memory is in use."""
    memory = _memory.get()
    if memory is None:
        return compute()
    if key not in memory:
        memory[key] = compute()
    return memory[key]
