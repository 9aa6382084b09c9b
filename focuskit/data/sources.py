"""Where named data sets lie, and fetching those that are missing."""

import logging
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from focuskit.support.errors import FocuskitError

_TIMEOUT_SECONDS = 10


def cache_folder() -> Path:
    """For what focuskit can rebuild: `FOCUSKIT_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("FOCUSKIT_CACHE") or platformdirs.user_cache_dir("focuskit")).expanduser()


def data_folder() -> Path:
    """Where names resolve: `FOCUSKIT_DATA`, or the cache folder."""
    return Path(os.environ.get("FOCUSKIT_DATA") or cache_folder()).expanduser()


class UnavailableError(FocuskitError):
    """The data is not here and could not be fetched."""


@dataclass(frozen=True)
class Archive:
    """The address of a zip archive and, if it is known, its checksum as `algorithm:digest`."""

    url: str
    checksum: str | None = None


@dataclass(frozen=True)
class Source:
    """A named data set.

    Attributes:
        folders: the names it may have under the data folder, the official one first. None are
            given for data that is generated.
        verify: reads a folder whole and raises `FocuskitError` if its layout is wrong.
        url: of its owners' zip archive, which holds one of `folders`.
        checksum: of that archive, as `algorithm:digest`.
        copies: other public archives, tried in order if that one fails.
        holds: tells its folder from another data set's, whose name may differ only in case.
    """

    title: str
    folders: tuple[str, ...] = ()
    verify: Callable[[Path], object] = lambda folder: None
    url: str | None = None
    checksum: str | None = None
    copies: tuple[Archive, ...] = ()
    holds: Callable[[Path], bool] = Path.is_dir

    def find(self) -> Path | None:
        """Its folder, if it is here."""
        return next(filter(self.holds, (data_folder() / name for name in self.folders)), None)

    def is_named(self, folder: Path) -> bool:
        """Whether a folder has one of its names."""
        return folder.absolute().name.lower() in map(str.lower, self.folders)

    def locate(self) -> Path:
        """Its folder, fetched if need be. Nothing is left behind by a fetch that fails."""
        found = self.find()
        if found:
            return found
        paths = [data_folder() / name for name in self.folders]
        target = next((path for path in paths if not path.exists()), None)
        if target is None:
            raise UnavailableError(f"{paths[0]} does not hold {self.title}; move it away to have the data fetched")
        if self.url is None:
            raise self._unavailable(target, "it has no public download")
        if os.environ.get("FOCUSKIT_OFFLINE"):
            raise self._unavailable(target, "FOCUSKIT_OFFLINE is set")
        mirror = os.environ.get("FOCUSKIT_MIRROR", "").rstrip("/")
        official = Archive(f"{mirror}/{self.folders[0]}.zip" if mirror else self.url, self.checksum)
        causes = []
        for archive in [official] if mirror else [official, *self.copies]:
            try:
                self._fetch(archive, target)
            except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                cause = str(error).partition("\n")[0]
                causes.append(f"{urlsplit(archive.url).hostname}: {cause}")
            else:
                return target
        raise self._unavailable(target, "; ".join(causes))

    def _unavailable(self, target: Path, cause: str) -> UnavailableError:
        urls = [self.url, *(copy.url for copy in self.copies)] if self.url else []
        where = f"unpack {' or '.join(urls)}" if urls else "put its files"
        return UnavailableError(
            f"{self.title} is missing and cannot be fetched ({cause}): {where} so that {target} exists, "
            "or point FOCUSKIT_DATA at the folder that holds it"
        )

    def _fetch(self, archive: Archive, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            shutil.unpack_archive(_download(archive, scratch), scratch)
            named = (path for name in self.folders for path in Path(scratch).rglob(name))
            folder = next((path for path in named if path.is_dir() and "__MACOSX" not in path.parts), None)
            if folder is None:
                raise FocuskitError(f"the archive has no folder {self.folders[0]}")
            self.verify(folder)
            folder.rename(target)


def _download(archive: Archive, folder: str) -> str:
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=os.isatty(2), timeout=_TIMEOUT_SECONDS)
    try:
        return pooch.retrieve(archive.url, archive.checksum, "archive.zip", folder, downloader=downloader)
    except (requests.ConnectionError, requests.Timeout):
        raise FocuskitError("the server was not reached") from None
