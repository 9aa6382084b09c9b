"""Reading users' text, and writing files so that a failure or a kill loses nothing."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from focuskit.support.errors import FocuskitError


def read_text(path: Path) -> str:
    """A UTF-8 file's text, with `\\n` for every kind of line end."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise FocuskitError(f"{path} is not UTF-8 text") from None


def read_names(path: Path) -> list[str]:
    """A file of one name a line."""
    return [line.strip() for line in read_text(path).split("\n") if line.strip()]


def check_writable(path: Path) -> None:
    """Refuse an output path now, before any long work is done for it."""
    if path.exists() and not path.is_file():
        raise FocuskitError(f"{path} is {'a folder' if path.is_dir() else 'a device or pipe'}, expected a file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    trial = _beside(path)
    trial.touch()
    trial.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` if the block succeeds.

    As with a plain write, a link stays a link and a file keeps its permissions.
    """
    check_writable(path)
    temporary = _beside(path)
    try:
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path.resolve())
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def _beside(path: Path) -> Path:
    return path.resolve().with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
