"""Progress bars, shown on a terminal only."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import rich.progress
from rich.console import Console

T = TypeVar("T")


def track(items: Sequence[T], description: str) -> Iterable[T]:
    """The items, with a bar on standard error that goes when they are done."""
    if len(items) < 2:  # such as one request of a server
        return items
    console = Console(stderr=True)
    return rich.progress.track(items, description, console=console, transient=True) if console.is_terminal else items
