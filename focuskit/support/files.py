"""Reading users' text, and writing files so that a failure or a kill loses nothing."""

import io
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from focuskit.support.errors import FocuskitError

_TRIAL_BYTES = 2**20


def encoding_of(content: bytes) -> str:
    """The codec of text: `utf-16` or `utf-8-sig` after a byte-order mark, and else `utf-8`."""
    return json.detect_encoding(content)


def decode_text(content: bytes, name: object) -> str:
    """The text of UTF-8 or UTF-16 bytes, with `\\n` for every kind of line end. `name` is for the error."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding_of(content)).read()
    except UnicodeError:
        raise FocuskitError(f"{name} is not UTF-8 or UTF-16 text; save it as UTF-8") from None


def read_text(path: Path) -> str:
    """The text of a UTF-8 or UTF-16 file, with `\\n` for every kind of line end."""
    return decode_text(path.read_bytes(), path)


def read_names(path: Path) -> list[str]:
    """The names in a file that has one on each line."""
    return [line.strip() for line in read_text(path).split("\n") if line.strip()]


def check_writable(path: Path) -> None:
    """Refuse an output path now, before any long work is done for it."""
    if path.exists() and not path.is_file():
        raise FocuskitError(f"{path} is {'a folder' if path.is_dir() else 'a device or pipe'}, expected a file name")
    if path.exists() and not os.access(path, os.W_OK):
        raise FocuskitError(f"{path} is read-only")
    try:
        trial = _beside(path)
        trial = next(folder for folder in trial.parents if folder.exists()) / trial.name
        trial.touch()
        trial.unlink()
    except OSError as error:
        raise FocuskitError(f"{path} cannot be written: {error.strerror}") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` if the block succeeds.

    As with a plain write, a link stays a link and a file keeps its permissions. A full disk raises
    `FocuskitError`, whatever the library that wrote made of it.
    """
    check_writable(path)
    temporary = _beside(path)
    temporary.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path.resolve())
    except Exception:
        _check_room(temporary, path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def _check_room(temporary: Path, path: Path) -> None:
    """Ask the system itself whether the file can grow, since torch, lazrs and NumPy hide its answer."""
    try:
        with temporary.open("ab") as file:
            file.write(bytes(_TRIAL_BYTES))
    except OSError as error:
        raise FocuskitError(f"{path} cannot be written: {error.strerror}") from None


def _beside(path: Path) -> Path:
    return Path(os.path.realpath(path)).with_name(f".{uuid.uuid4().hex[:8]}-{path.name[-50:]}")
