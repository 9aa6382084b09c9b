"""`--data modelnetc`: the official files if they can be had, else the same recipe on ModelNet40."""

from functools import cached_property
from pathlib import Path

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.data.sources import Source, UnavailableError, cache_folder
from focuskit.support.cache import cache_key
from focuskit_pointcloud.corruptions import MODELNET_C
from focuskit_pointcloud.data import modelnet40
from focuskit_pointcloud.data.h5 import read_h5
from focuskit_pointcloud.data.suite import FOLDERS, RECIPE, Suite, set_path, write_set

SOURCE = Source(
    "ModelNet-C",
    folders=FOLDERS,
    verify=lambda folder: Suite(folder).verify(),
    url="https://drive.usercontent.google.com/download?id=1KE6MmXMtfu_mgxg4qLPdEwVD5As8B0rm&confirm=t",
)


class Rebuilt(modelnet40.ModelNet40):
    """ModelNet40's test split under the ModelNet-C recipe. Whole sets are cached as they are built."""

    suite = MODELNET_C  # type: ignore[assignment]

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.title = RECIPE if self.baseline else self.title

    def corrupted(self, name: str, level: int, seed: int = 0, limit: int | None = None) -> Samples:
        folder = cache_folder() / "modelnet_c_recipe" / f"{self._key}-seed{seed}"
        if not set_path(folder, name, level).is_file():
            write_set(folder, super().corrupted(name, level, seed), name, level, self)
        return read_h5(set_path(folder, name, level), len(self.classes), limit=limit, seed=seed)

    @cached_property
    def _key(self) -> str:
        test = self.split("test")
        return cache_key(test.elements, test.labels)


def open_modelnetc() -> Dataset:
    """The official suite, fetched if need be, or else the rebuilt one."""
    try:
        return Suite(SOURCE.locate())
    except UnavailableError as official:
        try:
            return Rebuilt(modelnet40.SOURCE.locate())
        except UnavailableError as base:
            raise UnavailableError(f"{official}. It could be rebuilt from ModelNet40, but {base}") from None
