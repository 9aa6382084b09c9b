"""ModelNet40 (Wu et al., 2015) in the layout of `modelnet40_ply_hdf5_2048`."""

from pathlib import Path

import torch

from focuskit.data.dataset import Split
from focuskit.data.samples import Samples
from focuskit.data.sources import Source
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_names
from focuskit_pointcloud.data.base import POINTS, PUBLISHED_DGCNN, CloudDataset
from focuskit_pointcloud.data.h5 import read_h5

CLASSES = (
    "airplane", "bathtub", "bed", "bench", "bookshelf", "bottle", "bowl", "car", "chair", "cone",
    "cup", "curtain", "desk", "door", "dresser", "flower_pot", "glass_box", "guitar", "keyboard", "lamp",
    "laptop", "mantel", "monitor", "night_stand", "person", "piano", "plant", "radio", "range_hood", "sink",
    "sofa", "stairs", "stool", "table", "tent", "toilet", "tv_stand", "vase", "wardrobe", "xbox",
)  # fmt: skip


class ModelNet40(CloudDataset):
    """The first 1,024 points of each shape. A `shape_names.txt` may name other classes."""

    suite = ()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.classes = tuple(_lines(folder / "shape_names.txt")) or CLASSES
        self.title = "ModelNet40" if self.classes == CLASSES else folder.resolve().name
        self.baseline = PUBLISHED_DGCNN if self.classes == CLASSES else None

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder in this layout."""
        return any(path.glob("ply_data_t*.h5"))

    def read(self, name: Split) -> Samples:
        listed = {self.folder / Path(line).name for line in _lines(self.folder / f"{name}_files.txt")}
        paths = sorted(listed or self.folder.glob(f"ply_data_{name}*.h5"))
        if not paths:
            raise FocuskitError(f"{self.folder} has no ply_data_{name}*.h5")
        shards = [read_h5(path, len(self.classes), POINTS) for path in paths]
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
)
