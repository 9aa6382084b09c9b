"""ModelNet40-C (Sun et al., 2022): 15 corruptions of ModelNet40's test split. It is not ModelNet-C."""

from pathlib import Path

import numpy as np
import torch

from focuskit.data.dataset import Split
from focuskit.data.samples import Samples, sample_indices
from focuskit.data.sources import Source
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.data import modelnet40
from focuskit_pointcloud.data.base import POINTS, CloudDataset

SUITE = (
    "uniform", "gaussian", "background", "impulse", "upsampling",
    "rotation", "shear", "distortion", "distortion_rbf", "distortion_rbf_inv",
    "cutout", "density", "density_inc", "occlusion", "lidar",
)  # fmt: skip


class ModelNet40C(CloudDataset):
    """`data_original.npy`, `label.npy` and `data_<name>_<1..5>.npy`. Training data is ModelNet40's."""

    title, classes, suite = "ModelNet40-C", modelnet40.CLASSES, SUITE

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder in this layout."""
        return (path / "data_original.npy").is_file()

    def read(self, name: Split) -> Samples:
        if name == "train":
            return modelnet40.ModelNet40(modelnet40.SOURCE.locate()).read("train")
        clean = self._set("original")
        return Samples(clean.elements[:, :POINTS], clean.labels)

    def corrupted(self, name: str, level: int, seed: int = 0, limit: int | None = None) -> Samples:
        return (
            self._set(f"{name}_{level}", limit, seed) if name in SUITE else super().corrupted(name, level, seed, limit)
        )

    def verify(self) -> None:
        """Read every file."""
        for name in ("original", *(f"{name}_{level}" for name in SUITE for level in self.levels)):
            self._set(name)

    def _set(self, name: str, limit: int | None = None, seed: int = 0) -> Samples:
        path = self.folder / f"data_{name}.npy"
        clouds, labels = _array(path), _array(self.folder / "label.npy").astype(np.int64).ravel()
        if clouds.ndim != 3 or clouds.shape[::2] != (len(labels), 3) or not clouds.size:
            raise FocuskitError(f"{path} has shape {clouds.shape}, expected ({len(labels)}, N, 3)")
        if labels.min() < 0 or labels.max() >= len(self.classes):
            raise FocuskitError(f"{self.folder / 'label.npy'} has labels outside 0..{len(self.classes) - 1}")
        rows = sample_indices(len(labels), limit, seed)
        points = torch.from_numpy(np.array(clouds[rows], np.float32))
        if not points.isfinite().all():
            raise FocuskitError(f"{path} holds NaN or infinite coordinates")
        return Samples(points, torch.from_numpy(np.array(labels[rows])))


def _array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise FocuskitError(f"{path} is {'not a whole .npy array' if path.exists() else 'missing'}") from error


SOURCE = Source(
    "ModelNet40-C", folders=("modelnet40_c", "modelnet40c"), verify=lambda folder: ModelNet40C(folder).verify()
)
