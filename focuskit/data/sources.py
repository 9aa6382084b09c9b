"""Where named data sets lie, and fetching those that are missing."""

import logging
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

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
class Source:
    """A named data set.

    Attributes:
        folders: the names it may have under the data folder, the official one first. None are
            given for data that is generated.
        verify: reads a folder whole and raises `FocuskitError` if its layout is wrong.
        url: of the zip archive that holds `folders[0]`.
        checksum: of that archive, as `algorithm:digest`.
    """

    title: str
    folders: tuple[str, ...] = ()
    verify: Callable[[Path], object] = lambda folder: None
    url: str | None = None
    checksum: str | None = None

    def find(self) -> Path | None:
        """Its folder, if it is here."""
        return next((path for name in self.folders if (path := data_folder() / name).is_dir()), None)

    def locate(self) -> Path:
        """Its folder, fetched if need be. Nothing is left behind by a fetch that fails."""
        if found := self.find():
            return found
        target = data_folder() / self.folders[0]
        try:
            self._fetch(target)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            cause = (
                "the server was not reached" if getattr(error, "response", True) is None else str(error).split("\n")[0]
            )
            where = f"unpack {self.url}" if self.url else "put its files"
            raise UnavailableError(
                f"{self.title} is missing and cannot be fetched ({cause}): {where} so that {target} exists, "
                "or point FOCUSKIT_DATA at the folder that holds it"
            ) from None
        return target

    def _fetch(self, target: Path) -> None:
        if self.url is None:
            raise ValueError("it has no public download")
        if os.environ.get("FOCUSKIT_OFFLINE"):
            raise ValueError("FOCUSKIT_OFFLINE is set")
        import pooch

        pooch.get_logger().setLevel(logging.WARNING)
        mirror = os.environ.get("FOCUSKIT_MIRROR")
        url = f"{mirror.rstrip('/')}/{target.name}.zip" if mirror else self.url
        with tempfile.TemporaryDirectory() as downloads:
            downloader = pooch.HTTPDownloader(progressbar=os.isatty(2), timeout=_TIMEOUT_SECONDS)
            archive = pooch.retrieve(url, self.checksum, "archive.zip", downloads, downloader=downloader)
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as unpacked:
                shutil.unpack_archive(archive, unpacked)
                folder = next(Path(unpacked).rglob(target.name), None)
                if folder is None:
                    raise ValueError(f"the archive has no folder {target.name}")
                self.verify(folder)
                folder.rename(target)
