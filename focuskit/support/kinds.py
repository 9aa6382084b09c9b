"""The kinds of file that focuskit writes, and how to tell each from somebody else's file."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import safetensors

_HEAD_BYTES = 4096
_MOST_JSON_BYTES = 2**26

# The fields by which the results of calibrate, refocus-train, corrupt and data are known. All others name a format.
_RESULT_FIELDS = (
    {"model", "data", "samples", "out", "profile"},
    {"architecture", "data", "out", "recipe", "history"},
    {"data", "seed", "samples_per_set", "files"},
    {"folder", "entries"},
)
# The columns by which the rows of analyze and predict, of attack, of clean and of a monitor are known.
_ROW_COLUMNS = (
    {"plain", "refocused", "focus", "verdict"},
    {"before", "after", "verdict_before", "verdict_after"},
    {"file", "out", "method", "outliers"},
    {"sample", "flagged", "evidence", "alarm"},
)
_PAGE = re.compile(r"""name="generator" content="focuskit|img-src data:; style-src 'unsafe-inline'; script-src 'sha""")


@dataclass(frozen=True)
class Kind:
    """What an option writes.

    Attributes:
        name: completes the sentence "The file is not ...".
        holds: says whether an existing file is of this kind.
    """

    name: str
    holds: Callable[[Path], bool]


def head(path: Path) -> str:
    """The start of any file, as text to search."""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).decode(errors="replace")


def _is_result(path: Path, format: str = "focuskit-") -> bool:
    return re.match(rf'\{{\s*"format":\s*"{format}', head(path)) is not None


def _is_any_result(path: Path) -> bool:
    if _is_result(path):
        return True
    if not head(path).startswith("{") or path.stat().st_size > _MOST_JSON_BYTES:
        return False
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return str(stored.get("format")).startswith("focuskit-") or any(each <= set(stored) for each in _RESULT_FIELDS)


def _is_rows(path: Path) -> bool:
    columns = set(head(path).splitlines()[0].split(","))
    return any(each <= columns for each in _ROW_COLUMNS)


def _is_checkpoint(path: Path) -> bool:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return "focuskit" in (file.metadata() or {})
    except safetensors.SafetensorError:
        return False


RESULT = Kind("a JSON result of focuskit", _is_any_result)
REPORT = Kind("the JSON of `focuskit report`", lambda path: _is_result(path, "focuskit-report"))
ROWS = Kind("a CSV table that focuskit wrote", _is_rows)
PAGE = Kind("a page that focuskit wrote", lambda path: _PAGE.search(head(path)) is not None)
CHECKPOINT = Kind("a focuskit checkpoint", _is_checkpoint)
