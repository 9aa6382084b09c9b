"""Things chosen by name: `adaptive`, or with arguments `fixed:600`."""

import ast
import inspect
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import TypeVar

from focuskit.support.errors import FocuskitError
from focuskit.support.hints import install_hint

T = TypeVar("T")


def choose(kind: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]`, or an error that lists what there is."""
    if name not in known:
        raise FocuskitError(f"unknown {kind} {name!r}; choose from {', '.join(sorted(known))}{install_hint(name)}")
    return known[name]


def build(kind: str, spec: str, known: Mapping[str, Callable[..., T]], group: str | None = None) -> T:
    """Call the factory that `NAME[:NUMBER...]` names, in `known` or in an entry-point group."""
    name, *words = spec.split(":")
    if name in known or group is None:
        factory = choose(kind, name, known)
    else:
        points = {point.name: point for point in entry_points(group=group)}
        factory = choose(kind, name, {**known, **points}).load()  # type: ignore[attr-defined]
    try:
        numbers = [ast.literal_eval(word) + 0 for word in words]
        inspect.signature(factory).bind(*numbers)
    except (SyntaxError, TypeError, ValueError):
        usage = "".join(f":{parameter.upper()}" for parameter in inspect.signature(factory).parameters)
        raise FocuskitError(f"cannot read {kind} {spec!r}; expected {name}{usage}") from None
    return factory(*numbers)
