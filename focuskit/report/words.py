"""Phrases that the results and their pages share."""

from collections.abc import Iterable

from focuskit.verdict.rules import Rule, SigmaRule

VERDICTS = {"over": "over-focused", "in": "in focus", "under": "under-focused"}


def listed(items: Iterable[str], most: int | None = None) -> str:
    """`a, b and c`, or `a, b and 3 more`."""
    items = list(items)
    *first, last = items if most is None or len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    """`1 file` or `2 files`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def points(change: float) -> str:
    """A signed change of a rate, in percentage points."""
    return f"{100 * change:+.1f}"


def rule(used: Rule) -> str:
    """How focus became a verdict."""
    if isinstance(used, SigmaRule):
        return f"{used.alpha:g} sd above or {used.beta:g} sd below the mean"
    return f"{100 * used.false_alarm:g}% false alarms"
