"""The error raised for input that focuskit cannot use, and the messages that several places share."""

from pathlib import Path
from typing import Any


class FocuskitError(ValueError):
    """Bad input. The message is one line that names the cause."""


def whole(name: str, value: float, least: int = 1) -> int:
    """A setting that counts something."""
    if not isinstance(value, int) or value < least:
        raise FocuskitError(f"{name} must be a whole number from {least}, got {value}")
    return value


def first_fault(error: Any) -> str:
    """The first field that failed in pydantic's `ValidationError`, and why."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc'])) or error.title}: {fault['msg']}"


def unreadable(path: Path, error: Any) -> FocuskitError:
    """The error for a stored file whose fields are not those of its format."""
    for fault in error.errors():
        if fault["loc"] == ("version",) and isinstance(fault["input"], int):
            return FocuskitError(f"{path} has format version {fault['input']}; upgrade focuskit")
    return FocuskitError(f"{path} is damaged: {first_fault(error)}")
