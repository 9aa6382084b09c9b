"""Corrupted sets on disk in ModelNet-C's layout: `clean.h5`, and `<name>_<0..4>.h5`."""

from pathlib import Path

from focuskit.data.dataset import Dataset, Split
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.corruptions import CORRUPTIONS, MODELNET_C
from focuskit_pointcloud.data import modelnet40
from focuskit_pointcloud.data.base import PUBLISHED_DGCNN, CloudDataset
from focuskit_pointcloud.data.h5 import Origin, count_clouds, read_h5, read_origin, write_h5

_ORIGIN = "focuskit"  # the attribute that tells a rebuilt suite from the official one
FOLDERS = ("modelnet_c", "modelnetc")
RECIPE = "ModelNet-C recipe"
"""The title of ModelNet40's test split under focuskit's own corruptions."""


def set_path(folder: Path, corruption: str | None, level: int) -> Path:
    """The file of one set."""
    return folder / (f"{corruption}_{level - 1}.h5" if corruption else "clean.h5")


def write_set(folder: Path, samples: Samples, corruption: str | None, level: int, data: Dataset) -> Path:
    """Store one set, marked with what it was made from."""
    title = RECIPE if data.baseline == PUBLISHED_DGCNN else f"{data.title}, corrupted"
    origin = Origin(title=title, classes=tuple(data.classes)).model_dump_json(exclude_none=True)
    path = set_path(folder, corruption, level)
    write_h5(path, samples, **{_ORIGIN: origin})
    return path


def _is_official(folder: Path) -> bool:
    """Whether unmarked files are ModelNet-C's. Other benchmarks, such as ScanObjectNN-C, have the same layout."""
    return (
        folder.absolute().name.lower() in FOLDERS or count_clouds(set_path(folder, None, 0)) == modelnet40.TEST_SHAPES
    )


class Suite(CloudDataset):
    """The official ModelNet-C files, or what `focuskit corrupt` wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        origin = read_origin(set_path(folder, None, 0), _ORIGIN)
        official = origin is None and _is_official(folder)
        self.classes = origin.classes if origin else modelnet40.CLASSES
        self.title = origin.title if origin else folder.resolve().name
        if official:
            self.title = "ModelNet-C"
        self.baseline = PUBLISHED_DGCNN if official or (origin and origin.title == RECIPE) else None
        self.suite = tuple(name for name in CORRUPTIONS if any(folder.glob(f"{name}_?.h5"))) if origin else MODELNET_C
        paths = (set_path(folder, name, level) for name in self.suite for level in self.levels)
        missing = [path.name for path in paths if not path.is_file()]
        if missing:
            raise FocuskitError(f"{folder} lacks {len(missing)} of its files, such as {missing[0]}")

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder in this layout."""
        return set_path(path, None, 0).is_file()

    def read(self, name: Split) -> Samples:
        if name == "test":
            return read_h5(set_path(self.folder, None, 0), len(self.classes), channels=self.channels)
        if self.baseline is None:
            raise FocuskitError(f"{self.folder} has no training split; calibrate on the data it was made from")
        return modelnet40.ModelNet40(modelnet40.SOURCE.locate()).read("train")

    def corrupted(self, name: str, level: int, seed: int = 0, limit: int | None = None) -> Samples:
        if name not in self.suite:
            return super().corrupted(name, level, seed, limit)
        path = set_path(self.folder, name, level)
        samples = read_h5(path, len(self.classes), limit=limit, seed=seed, channels=self.channels)
        if not samples.labels.equal(self.split("test").sample(limit, seed).labels):
            raise FocuskitError(f"{path} does not hold the shapes of clean.h5 in their order")
        return samples

    def verify(self) -> None:
        """Read every file."""
        for name in self.suite:
            for level in self.levels:
                self.corrupted(name, level)
