"""Folders of labelled clips, and the Free Spoken Digit Dataset in its own layout."""

import io
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from focuskit.data.folders import check_present, label_table, samples_under
from focuskit.listed import Labelled, Listed, labelled_files
from focuskit.support.errors import FocuskitError
from focuskit_audio.corruptions import CORRUPTIONS
from focuskit_audio.frames import SUFFIXES, read_frames

_DIGIT = re.compile(r"(\d)_[a-z]+_(\d+)\.wav")
_TEST_TAKES = 5  # the data set's own split

Clip = Path | tuple[str, bytes]
"""A file, or the name and content of an archive's member."""


class Clips(Listed[Clip]):
    """Sound clips, cut into frames."""

    corruptions = CORRUPTIONS
    suite = tuple(CORRUPTIONS)

    def encode(self, item: Clip) -> Tensor:
        return read_frames(item) if isinstance(item, Path) else read_frames(io.BytesIO(item[1]), item[0])


def open_clips(path: Path, known: Sequence[str] = ()) -> Clips | None:
    """Spoken digits as files or an `fsdd*.tar.gz`, or a layout of `labelled_files`; else None."""
    digits = {} if label_table(path) else _spoken_digits(path)
    if digits:
        train: Labelled[Clip] = []
        test: Labelled[Clip] = []
        for name, clip in sorted(digits.items()):
            digit, take = _DIGIT.findall(name)[0]
            (test if int(take) < _TEST_TAKES else train).append((clip, digit))
        return Clips("spoken digits", train, test, known)
    found = labelled_files(path, SUFFIXES)
    if found is None:
        return None
    check_present(*found)
    return Clips(path.resolve().name, [*found[0]], [*found[1]] if found[1] else None, known)


def _spoken_digits(path: Path) -> dict[str, Clip]:
    files = [*path.glob("*"), *path.glob("recordings/*")] if path.is_dir() else [path]
    loose = [file for file in files if _DIGIT.fullmatch(file.name)]
    if loose:
        for file in samples_under(loose[0].parent, SUFFIXES) if path.is_dir() else ():
            if file.parent != loose[0].parent or not _DIGIT.fullmatch(file.name):
                raise FocuskitError(f"{file} lies among spoken digits, and is not named DIGIT_SPEAKER_TAKE.wav")
        return {file.name: file for file in loose}
    clips: dict[str, Clip] = {}
    for archive in (file for file in files if file.match("fsdd*.tar.gz") and file.is_file()):
        try:
            with tarfile.open(archive) as members:
                for member in members:
                    name = Path(member.name).name
                    content = members.extractfile(member) if _DIGIT.fullmatch(name) else None
                    if content:
                        clips[name] = name, content.read()
        except (tarfile.TarError, EOFError) as error:
            raise FocuskitError(f"cannot read {archive}: {error}") from None
    return clips
