"""The words and filters for why a sample is flagged and for what was done to it, which all pages share."""

from collections.abc import Iterable, Sequence

from focuskit.report import words
from focuskit.results.document import Tags

_VERDICTS = {"over": "over-focused", "in": "in focus", "under": "under-focused"}
_FLAGGED, _NOT_FLAGGED, _UNEDITED = "flagged", "not flagged", "none"


def reason_name(reason: str) -> str:
    """Give the short name with which a reason starts, such as `novel`."""
    return reason.partition(":")[0]


def reason_aside(reason: str) -> str:
    """Write a reason as its name, with the explanation in brackets."""
    name, _, explanation = reason.partition(": ")
    return f"{name} ({explanation})" if explanation else name


def reason_sentences(reasons: Sequence[str]) -> str:
    """Write each reason as a sentence."""
    return " ".join(f"{reason[:1].upper()}{reason[1:]}." for reason in reasons)


def reasons_or_focus(flagged: bool | None, reasons: Sequence[str], verdict: str | None) -> list[str]:
    """Give a sample's reasons. A file that stores none was judged by focus alone."""
    return list(reasons) or ([_VERDICTS[verdict]] if flagged and verdict in ("over", "under") else [])


def flag_text(flagged: bool | None, reasons: Sequence[str]) -> str:
    """Warn of a flagged sample, with its reasons. Any other sample gets no text."""
    return f"Flagged, so do not rely on this answer. {reason_sentences(reasons)}".strip() if flagged else ""


def focus_text(focus: float, verdict: str, flagged: bool | None, p_value: float, expected: float) -> str:
    """Write a focus with its verdict. A flagged sample is never called `in focus`, which would read as praise."""
    name = "usual, but other checks object" if flagged and verdict == "in" else _VERDICTS[verdict]
    chance = f"p < {words.LEAST_P}" if p_value < words.LEAST_P else f"p = {p_value:.2g}"
    return f"{focus:.3f}: {name} ({chance}; clean inputs have {expected:.3f})"


def edit_text(edits: Sequence[str], kept: int, size: int, changed: bool) -> str:
    """Say what refocusing did, as the rest of a sentence that starts with `Refocusing`.

    Args:
        changed: whether the answer changed. In a file that stores no edits, that shows a second look.
    """
    phrases = {"dropped": f"dropped {size - kept:,} of {size:,} elements", "voted": "let several parts vote"}
    if edits:
        return words.listed(phrases.get(edit, f"{edit} the input") for edit in edits)
    return "dropped nothing, but looked again (for example at the input turned upright)" if changed else "did nothing"


def done_text(edits: Sequence[str], kept: int, size: int, changed: bool) -> str:
    """Say on a sample's card what refocusing did."""
    text = f"Refocusing {edit_text(edits, kept, size, changed)}."
    moved = any(edit != "dropped" for edit in edits) if edits else changed
    return f"{text} Both views show the input as it came." if moved else text


def judged_tags(
    flagged: bool | None, reasons: Sequence[str], verdict: str | None, edits: Sequence[str] | None = None
) -> Tags:
    """Give a sample's values for the filters of `judged_filters`."""
    tags: Tags = {}
    if verdict is not None:
        tags["Flag"] = [_FLAGGED, *map(reason_name, reasons)] if flagged else [_NOT_FLAGGED]
        tags["Focus"] = [_VERDICTS[verdict]]
    if edits is not None:
        tags["Edit"] = list(edits) or [_UNEDITED]
    return tags


def judged_filters(samples: Iterable[Tags]) -> dict[str, list[str]]:
    """Give the filters by flag or reason, by focus verdict and by edit, with the values that these samples have."""
    found: dict[str, set[str]] = {"Flag": set(), "Focus": set(), "Edit": set()}
    for tags in samples:
        for name, values in found.items():
            values.update(tags.get(name, ()))
    first = _FLAGGED, _NOT_FLAGGED, _UNEDITED
    return {name: sorted(values, key=lambda value: (value not in first, value)) for name, values in found.items()}
