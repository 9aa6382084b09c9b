"""ModelNet40 (Wu et al., 2015) in the layout of `modelnet40_ply_hdf5_2048`."""

from pathlib import Path, PureWindowsPath

import torch

from focuskit.data.dataset import Split
from focuskit.data.samples import Samples
from focuskit.data.sources import Archive, Source
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_names
from focuskit_pointcloud.data.base import POINTS, PUBLISHED_DGCNN, CloudDataset
from focuskit_pointcloud.data.h5 import count_clouds, read_h5

CLASSES = (
    "airplane", "bathtub", "bed", "bench", "bookshelf", "bottle", "bowl", "car", "chair", "cone",
    "cup", "curtain", "desk", "door", "dresser", "flower_pot", "glass_box", "guitar", "keyboard", "lamp",
    "laptop", "mantel", "monitor", "night_stand", "person", "piano", "plant", "radio", "range_hood", "sink",
    "sofa", "stairs", "stool", "table", "tent", "toilet", "tv_stand", "vase", "wardrobe", "xbox",
)  # fmt: skip
TEST_SHAPES = 2468


class ModelNet40(CloudDataset):
    """The first 1,024 points of each shape. A `shape_names.txt` may name other classes.

    People also store their own clouds in this layout. It counts as ModelNet40 only if it has that
    data set's classes, and its folder's name or its number of test shapes.
    """

    suite = ()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.classes = tuple(_lines(folder / "shape_names.txt")) or CLASSES
        official = self.classes == CLASSES and (
            SOURCE.is_named(folder) or sum(map(count_clouds, self._paths("test"))) == TEST_SHAPES
        )
        self.title = "ModelNet40" if official else folder.resolve().name
        self.baseline = PUBLISHED_DGCNN if official else None

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder in this layout."""
        return any(path.glob("ply_data_t*.h5"))

    def _paths(self, name: Split) -> list[Path]:
        listed = {self.folder / PureWindowsPath(line).name for line in _lines(self.folder / f"{name}_files.txt")}
        return sorted(listed or self.folder.glob(f"ply_data_{name}*.h5"))

    def read(self, name: Split) -> Samples:
        paths = self._paths(name)
        if not paths:
            raise FocuskitError(f"{self.folder} has no ply_data_{name}*.h5")
        shards = [read_h5(path, len(self.classes), POINTS, channels=self.channels) for path in paths]
        if len({shard.elements.shape[1] for shard in shards}) > 1:
            raise FocuskitError(f"the {name} files in {self.folder} differ in their points per cloud")
        return Samples(torch.cat([shard.elements for shard in shards]), torch.cat([shard.labels for shard in shards]))


def _lines(path: Path) -> list[str]:
    return read_names(path) if path.is_file() else []


SOURCE = Source(
    "ModelNet40",
    folders=("modelnet40_ply_hdf5_2048", "modelnet40"),
    verify=lambda folder: (ModelNet40(folder).read("train"), ModelNet40(folder).read("test")),
    url="https://shapenet.cs.stanford.edu/media/modelnet40_ply_hdf5_2048.zip",
    checksum="md5:c9ab8e6dfb16f67afdab25e155c79e59",
    copies=(
        Archive(
            "https://huggingface.co/datasets/Msun/modelnet40/resolve/main/modelnet40_ply_hdf5_2048.zip",
            "sha256:f01b8189281fae5790e39deb9f3eca86e446b771bdc665c6ad05f28d039b20e7",
        ),
        Archive(
            "https://github.com/ma-xu/pointMLP-pytorch/releases/download/Modenet40_dataset/modelnet40_ply_hdf5_2048.zip"
        ),
    ),
    holds=ModelNet40.holds,
)
