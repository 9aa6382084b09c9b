"""Things chosen by name: `adaptive`, with numbers `fixed:600`, or a user's own `module:name`."""

import ast
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from focuskit.support.errors import FocuskitError
from focuskit.support.hints import install_hint

T = TypeVar("T")

_IMPORT = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.<>]*")


def choose(kind: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]`, or an error that lists what there is."""
    if name not in known:
        raise FocuskitError(f"unknown {kind} {name!r}; choose from {', '.join(sorted(known))}{install_hint(name)}")
    return known[name]


def build(
    kind: str,
    spec: str,
    known: Mapping[str, Callable[..., T]],
    group: str | None = None,
    bind: Callable[[type], Any] | None = None,
) -> T:
    """Call the factory that `NAME[:NUMBER...]` names, in `known` or in an entry-point group.

    `module:name[:NUMBER...]` imports a user's own. A class, or what `bind` makes of it, is called with
    the numbers, and anything else is taken as it is. A name from a stored file has to pass `check_stored` first.
    """
    name, *words = spec.split(":")
    points = {} if name in known or group is None else {point.name: point for point in entry_points(group=group)}
    factory: Any
    if name in points:
        factory = points[name].load()
    elif name not in known and _IMPORT.match(spec):
        name = f"{name}:{words.pop(0)}"
        factory = imported(name)
        if inspect.isclass(factory):
            factory = factory if bind is None else bind(factory)
        elif not words:
            return factory
    else:
        factory = choose(kind, name, {**known, **points})
    try:
        numbers = [ast.literal_eval(word) + 0 for word in words]
        inspect.signature(factory).bind(*numbers)
    except (SyntaxError, TypeError, ValueError):
        usage = "".join(f":{parameter.upper()}" for parameter in inspect.signature(factory).parameters)
        raise FocuskitError(f"cannot read {kind} {spec!r}; expected {name}{usage}") from None
    return factory(*numbers)


def imported(name: str) -> Any:
    """The object `module:name`, from an installed module or one in the working folder, as `python -m` finds it."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # the user's own code
        raise FocuskitError(f"cannot import {name}: {type(error).__name__}: {error}") from error


def check_stored(option: str, spec: str) -> str:
    """A name that a file holds, unless building it would import code."""
    if _IMPORT.search(spec):
        raise FocuskitError(f"a checkpoint never runs code; to use its {option}, give --{option} {spec}")
    return spec
