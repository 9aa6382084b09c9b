"""Adversarial clouds in one HDF5 file, as `focuskit attack --save` writes them."""

import json
from collections.abc import Sequence
from pathlib import Path

import h5py
import torch
from torch import Tensor

from focuskit.dataset import Split
from focuskit.errors import FocuskitError
from focuskit.files import atomic
from focuskit.samples import Samples
from focuskit_pointcloud.data.base import CloudDataset
from focuskit_pointcloud.data.h5 import open_h5, read_h5, write_h5

_VERSION = 1
_ORIGIN = "focuskit-attack"


def write_adversarial(
    path: Path, samples: Samples, targets: Tensor | None, title: str, classes: Sequence[str], source: str | None
) -> None:
    """Store the clouds. `source` is the name or path of the data they were made from."""
    origin = json.dumps({"version": _VERSION, "title": title, "classes": list(classes), "source": source})
    with atomic(path) as temporary:
        write_h5(temporary, samples, **{_ORIGIN: origin})
        if targets is not None:
            with h5py.File(temporary, "a") as file:
                file["target"] = targets.numpy()


class Adversarial(CloudDataset):
    """The clouds are the test split. The training split is that of the data they were made from."""

    suite = ()

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_h5(path) as file:
            origin = json.loads(file.attrs[_ORIGIN])
            self.targets = torch.from_numpy(file["target"][:]) if "target" in file else None
        if origin["version"] > _VERSION:
            raise FocuskitError(f"{path} has format version {origin['version']}; upgrade focuskit")
        self.title, self.classes, self.source = origin["title"], tuple(origin["classes"]), origin["source"]

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is such a file."""
        if path.suffix != ".h5" or not path.is_file():
            return False
        with open_h5(path) as file:
            return _ORIGIN in file.attrs

    def read(self, name: Split) -> Samples:
        from focuskit_pointcloud.data import open_clouds

        if name == "test":
            return read_h5(self.path, len(self.classes))
        source = open_clouds(self.source) if self.source else None
        if source is None or isinstance(source, Adversarial):
            raise FocuskitError(f"{self.path} has no training split, and the data it was made from is not found")
        return source.split("train")
