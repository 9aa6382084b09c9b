"""Writing a data set's corrupted test sets to files."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from focuskit.loading import find_data
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track
from focuskit.support.registry import choose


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
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FocuskitError(f"{out} exists and is not an empty folder")
    dataset, modality = find_data(data)
    standard = dataset.suite or list(dataset.baseline.corruptions if dataset.baseline else dataset.corruptions)
    names = list(dict.fromkeys(corruptions or standard))
    for name in names:
        choose("corruption", name, dataset.corruptions)
    clean = dataset.split("test").sample(limit, seed)
    files: list[Path] = []
    try:
        for name, level in track([(name, level) for name in names for level in dataset.levels], "corrupting"):
            files.append(modality.write_set(out, dataset.corrupt(clean, name, level, seed), name, level, dataset))
        files.insert(0, modality.write_set(out, clean, None, 0, dataset))  # last, as it marks the suite as whole
    except BaseException:  # or the same command would be refused for the files of this one
        for file in files:
            file.unlink()
        raise
    return Corrupted(data=dataset.title, seed=seed, samples_per_set=len(clean), files=files)
