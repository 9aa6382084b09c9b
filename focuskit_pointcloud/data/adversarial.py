"""Adversarial clouds in one HDF5 file, as `focuskit attack --save` writes them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import h5py
import torch
from torch import Tensor

from focuskit.data.dataset import Dataset, Split
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError
from focuskit.support.files import atomic
from focuskit_pointcloud.data.base import CloudDataset
from focuskit_pointcloud.data.h5 import Origin, open_h5, read_h5, read_origin, write_h5

_ORIGIN = "focuskit-attack"


def write_adversarial(
    path: Path, samples: Samples, targets: Tensor | None, title: str, classes: Sequence[str], source: str | None
) -> None:
    """Store the clouds. `source` is the name or path of the data they were made from."""
    origin = Origin(title=title, classes=tuple(classes), source=source).model_dump_json()
    with atomic(path) as temporary:
        write_h5(temporary, samples, **{_ORIGIN: origin})
        if targets is not None:
            with h5py.File(temporary, "a") as file:
                file["target"] = targets.numpy()


class Adversarial(CloudDataset):
    """The clouds are the test split. The training split is that of the data they were made from.

    Args:
        open_source: opens that data by its name or path.
    """

    suite = ()

    def __init__(self, path: Path, open_source: Callable[[str], Dataset | None]) -> None:
        self.open_source = open_source
        origin = read_origin(path, _ORIGIN)
        assert origin is not None
        self.path, self.title, self.classes, self.source = path, origin.title, origin.classes, origin.source
        with open_h5(path) as file:
            self.targets = torch.from_numpy(file["target"][:]) if "target" in file else None

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is such a file."""
        return path.suffix == ".h5" and path.is_file() and read_origin(path, _ORIGIN) is not None

    def read(self, name: Split) -> Samples:
        if name == "test":
            return read_h5(self.path, len(self.classes))
        source = self.open_source(self.source) if self.source else None
        if source is None or isinstance(source, Adversarial):
            raise FocuskitError(f"{self.path} has no training split, and the data it was made from is not found")
        return source.split("train")
