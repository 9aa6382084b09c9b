"""Folders of labelled photos."""

import re
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from focuskit.data.folders import check_present
from focuskit.listed import Labelled, Listed, labelled_files
from focuskit.support.errors import FocuskitError
from focuskit_image.corruptions import CORRUPTIONS
from focuskit_image.patches import SUFFIXES, Framing

MOST_PHOTOS = 50_000  # a split is held in memory, at 150 kB a photo


class Photos(Listed[Path]):
    """Photos, cut into patches."""

    corruptions = CORRUPTIONS
    suite = tuple(CORRUPTIONS)
    framing = Framing()

    def encode(self, item: Path) -> Tensor:
        return self.framing.read(item)


def open_photos(folder: Path, framing: Framing, known: Sequence[str] = ()) -> Photos | None:
    """The photos in a folder, or None if it has none in a layout of `labelled_files`."""
    found = labelled_files(folder, SUFFIXES)
    if found is None:
        return None
    check_present(*found)
    train, test = found
    photos = Photos(folder.resolve().name, _numbered(train, known), test and _numbered(test, known), known)
    count = max(map(len, photos.items.values()))
    if count > MOST_PHOTOS:
        raise FocuskitError(f"{folder} has a split of {count} photos; at most {MOST_PHOTOS} are held in memory")
    photos.framing = framing
    return photos


def _numbered(files: Labelled[Path], known: Sequence[str]) -> Labelled[Path]:
    """ImageNet's folders are WordNet ids, and its class numbers their ranks."""
    ids = sorted({label for _, label in files})
    if len(ids) != len(known) or ids[0] in known or not all(re.fullmatch(r"n\d{8}", each) for each in ids):
        return files
    names = dict(zip(ids, known, strict=True))
    return [(path, names[label]) for path, label in files]
