"""Writing a data set's corrupted test sets to files."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from focuskit.loading import find_data
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_names, write_text
from focuskit.support.progress import track
from focuskit.support.registry import choose

_UNFINISHED = ".focuskit-unfinished"
_MOVING = ".moving"


class Corrupted(BaseModel):
    """The result of `corrupt`."""

    data: str
    seed: int
    samples_per_set: int
    files: list[Path]


def corrupt(
    data: str | Path,
    out: str | Path,
    *,
    corruptions: Sequence[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
) -> Corrupted:
    """Write the clean test split and each corruption of it at each level into an empty folder."""
    out = Path(out)
    if out.exists() and (not out.is_dir() or set(out.iterdir()) - set(_left_over(out))):
        raise FocuskitError(f"{out} exists and is not an empty folder")
    dataset, modality = find_data(data)
    dataset.keep_everything()
    standard = dataset.suite or list(dataset.baseline.corruptions if dataset.baseline else dataset.corruptions)
    names = list(dict.fromkeys(corruptions or standard))
    for name in names:
        choose("corruption", name, dataset.corruptions)
    clean = dataset.split("test").sample(limit, seed)
    with _staging(out) as stage:
        files = [modality.write_set(stage, clean, None, 0, dataset)]
        for name, level in track([(name, level) for name in names for level in dataset.levels], "corrupting"):
            files.append(modality.write_set(stage, dataset.corrupt(clean, name, level, seed), name, level, dataset))
        # The clean set moves last, since it marks the suite as whole.
        made = sorted(stage.iterdir(), key=lambda path: files[0].is_relative_to(path))
        write_text(stage / _MOVING, "\n".join(path.name for path in made))
        for path in made:
            path.rename(out / path.name)
        (stage / _MOVING).unlink()
    files = [out / file.relative_to(stage) for file in files]
    return Corrupted(data=dataset.title, seed=seed, samples_per_set=len(clean), files=files)


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    """A hidden folder in `out` to write into. What a killed run left is cleared first."""
    _clear(out)
    (out / _UNFINISHED).mkdir(parents=True)
    try:
        yield out / _UNFINISHED
    finally:
        _clear(out)


def _left_over(out: Path) -> list[Path]:
    """What an unfinished run has put into `out`: the files that it began to move there, and its hidden folder."""
    moving = out / _UNFINISHED / _MOVING
    names = [*(read_names(moving) if moving.is_file() else ()), _UNFINISHED]
    return [path for path in sorted(out.glob("*"), key=lambda path: path.name == _UNFINISHED) if path.name in names]


def _clear(out: Path) -> None:
    for path in _left_over(out):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
