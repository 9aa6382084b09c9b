"""The one check that every output passes: it replaces no input, and no file of another kind."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from focuskit.support.errors import FocuskitError
from focuskit.support.files import check_writable
from focuskit.support.kinds import Kind

LABEL_TABLE = "labels.csv"


def guard(path: str | Path, kind: Kind, inputs: Iterable[object] = (), option: str = "the output") -> Path:
    """The path, if a file of this kind may be written there.

    An existing file is replaced only if it is empty or of the same kind. That alone keeps scans,
    label tables, class lists and other programs' weights safe, wherever they lie.

    Args:
        inputs: the files, data folders and model names that the command reads. What is neither a
            string nor a path, such as None or a model in memory, is passed over.
        option: how the error names the output.
    """
    path = Path(path)
    for file in _files(inputs):
        if same_file(path, file):
            raise FocuskitError(f"{option} would overwrite {file}")
    check_writable(path)
    if path.exists() and path.stat().st_size and not kind.holds(path):
        raise FocuskitError(f"{option} would overwrite {path}, which is not {kind.name}; choose another name")
    return path


def same_file(one: Path, other: Path) -> bool:
    """Whether two paths lead to one file, or would once it is written."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _files(inputs: Iterable[object]) -> Iterator[Path]:
    """Each input, the files that `NAME,setting=FILE` names, and the label tables of a data folder."""
    for each in inputs:
        if isinstance(each, str | Path):
            name, *settings = re.split(r",\w+=", str(each))
            yield from map(Path, dict.fromkeys([str(each), name, *settings]))
            if os.path.isdir(each):  # noqa: PTH112, as `Path.is_dir` raises on a name that is too long
                yield Path(each, LABEL_TABLE)
                yield from Path(each).glob(f"*/{LABEL_TABLE}")
