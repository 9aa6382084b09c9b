"""Phrases that the results and their pages share."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from focuskit.results.document import Estimate
from focuskit.verdict.rules import Rule, SigmaRule

LEAST_P = 0.001  # a smaller p-value lies beyond what a calibration has seen, so its digits mean little
STARS = (
    "A star marks a significant difference: its 95% interval excludes zero. Each difference is tested alone, "
    "so up to one in twenty gets a star by chance."
)


def listed(items: Iterable[str], most: int | None = None) -> str:
    """Join items as `a, b and c`, or as `a, b and 3 more`."""
    items = list(items)
    *first, last = items if most is None or len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    """Write `1 file` or `2 files`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: float, digits: int = 1) -> str:
    """Write a share with this many decimals, or with up to two where it would otherwise round to none or all."""
    if not 1e-12 < share < 1 - 1e-12:
        return f"{share:.{digits}%}"
    while digits < 2 and min(share, 1 - share) <= 0.00501 / 10**digits:
        digits += 1
    return f"{min(max(share, 0.0001), 0.9999):.{digits}%}"


def points(change: float) -> str:
    """Write a signed change of a rate in percentage points."""
    return f"{100 * change:+z.1f}"


def gap(change: Estimate) -> str:
    """Write a difference of two rates in percentage points, with its interval."""
    low, high = change.interval
    return f"{points(change.value)} points [{points(low)}, {points(high)}]"


def rule(used: Rule) -> str:
    """Say how focus became a verdict."""
    if isinstance(used, SigmaRule):
        return f"{used.alpha:g} sd above or {used.beta:g} sd below the mean"
    return f"{100 * used.false_alarm:g}% false alarms"


def short_names(files: Sequence[str]) -> dict[str, str]:
    """Give each file its name, after as many of its folders as tell it from the other files."""
    names: dict[str, str] = {}
    left, depth = set(files), 0
    while left:
        depth += 1
        groups: dict[PurePath, list[str]] = {}
        for file in left:
            groups.setdefault(PurePath(*PurePath(file).parts[-depth:]), []).append(file)
        for name, group in groups.items():
            if len(group) == 1 or len(name.parts) < depth:
                names |= dict.fromkeys(group, str(name))
                left -= set(group)
    return names
