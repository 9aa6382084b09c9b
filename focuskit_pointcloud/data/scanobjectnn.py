"""ScanObjectNN (Uy et al., 2019): real scans of objects, with or without their background."""

from dataclasses import replace
from pathlib import Path

import torch

from focuskit.data.dataset import Split
from focuskit.data.samples import Samples
from focuskit.data.sources import Source
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.data.base import CloudDataset
from focuskit_pointcloud.data.h5 import open_h5, read_h5
from focuskit_pointcloud.data.normalise import unit_ball

CLASSES = (
    "bag", "bin", "box", "cabinet", "chair", "desk", "display", "door",
    "shelf", "table", "bed", "pillow", "sink", "sofa", "toilet",
)  # fmt: skip
_SUFFIXES = {"OBJ_BG": "", "OBJ_ONLY": "", "PB_T50_RS": "_augmentedrot_scale75"}


class ScanObjectNN(CloudDataset):
    """One variant of the main split. OBJ_ONLY is `main_split_nobg`, or else OBJ_BG less its background."""

    def __init__(self, folder: Path, variant: str = "OBJ_BG") -> None:
        self.folder, self.suffix = _files(folder), _SUFFIXES[variant]
        bare = self.folder.with_name(f"{self.folder.name}_nobg")
        if variant == "OBJ_ONLY" and bare.is_dir():
            self.folder = bare
        self.drops_background = variant == "OBJ_ONLY" and not self.folder.name.endswith("_nobg")
        variant = "OBJ_ONLY" if self.folder.name.endswith("_nobg") and variant == "OBJ_BG" else variant
        self.title = f"ScanObjectNN {'OBJ_BG, background masked' if self.drops_background else variant}"
        self.classes = CLASSES

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a split's folder, or one of the two above `main_split`."""
        return any(_files(path).glob("test_objectdataset*.h5"))

    def read(self, name: Split) -> Samples:
        path = self.folder / f"{'training' if name == 'train' else 'test'}_objectdataset{self.suffix}.h5"
        samples = read_h5(path, len(CLASSES))
        if self.drops_background:
            with open_h5(path) as file:
                if "mask" not in file or file["mask"].shape != samples.elements.shape[:2]:
                    raise FocuskitError(f"{path} has no key 'mask' with a value for each point")
                mask = torch.from_numpy(file["mask"][:] != -1)
            if not mask.any(dim=1).all():
                raise FocuskitError(f"{path} has a cloud that is all background")
            samples = replace(samples, mask=mask)
        return unit_ball(samples)


def _files(folder: Path) -> Path:
    inner = (folder / "h5_files/main_split", folder / "main_split")
    return next((path for path in inner if path.is_dir()), folder.resolve())


def source(variant: str) -> Source:
    """Its authors hand out the files on request, so there is nothing to fetch."""
    return Source(
        f"ScanObjectNN {variant}",
        folders=("scanobjectnn", "ScanObjectNN", "h5_files"),
        verify=lambda folder: [ScanObjectNN(folder, variant).read(name) for name in ("train", "test")],
    )
