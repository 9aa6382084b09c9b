"""Writing files so that a failure or a kill loses nothing."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from focuskit.errors import FocuskitError


def check_writable(path: Path) -> None:
    """Refuse an output path now, before any long work is done for it."""
    if path.is_dir():
        raise FocuskitError(f"{path} is a folder, expected a file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    trial = _beside(path)
    trial.touch()
    trial.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    check_writable(path)
    temporary = _beside(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def _beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
