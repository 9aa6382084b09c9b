"""The 16 object classes of the ShapeNet part set (Yi et al., 2016), for classification."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch

from focuskit.data.batch import pad
from focuskit.data.dataset import Split
from focuskit.data.samples import Samples
from focuskit.data.sources import Archive, Source
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text
from focuskit.support.progress import track
from focuskit_pointcloud.data.base import POINTS, CloudDataset
from focuskit_pointcloud.data.h5 import read_h5
from focuskit_pointcloud.data.normalise import unit_ball

CLASSES = (
    "airplane", "bag", "cap", "car", "chair", "earphone", "guitar", "knife",
    "lamp", "laptop", "motorbike", "mug", "pistol", "rocket", "skateboard", "table",
)  # fmt: skip
_CATEGORIES = "synsetoffset2category.txt"
_TEXT_RELEASE = "shapenetcore_partanno_segmentation_benchmark_v0_normal"
_PARTS = {"train": ("train", "val"), "test": ("test",)}


class ShapeNet(CloudDataset):
    """The h5 release or either text release. The training split includes their validation split."""

    title, classes = "ShapeNet part classes", CLASSES

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "hdf5_data" if (folder / "hdf5_data").is_dir() else folder

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder in one of these layouts. Only `val` files tell the h5 from ModelNet40's."""
        folder = ShapeNet(path).folder
        marks = (_CATEGORIES, "all_object_categories.txt")
        return any((folder / mark).is_file() for mark in marks) or (
            any(folder.glob("ply_data_val*.h5")) and not (folder / "shape_names.txt").is_file()
        )

    def read(self, name: Split) -> Samples:
        if (self.folder / _CATEGORIES).is_file():
            return unit_ball(self._read_text(name))
        paths = [path for part in _PARTS[name] for path in sorted(self.folder.glob(f"ply_data_{part}*.h5"))]
        if not paths:
            raise FocuskitError(f"{self.folder} has no ply_data_{name}*.h5")
        shards = [read_h5(path, len(CLASSES), POINTS) for path in paths]
        points, mask = pad([cloud for shard in shards for cloud in shard.elements])
        return unit_ball(Samples(points, torch.cat([shard.labels for shard in shards]), mask))

    def _read_text(self, name: Split) -> Samples:
        try:
            words = read_text(self.folder / _CATEGORIES).split()
            labels = {synset: CLASSES.index(word.lower()) for word, synset in zip(words[::2], words[1::2], strict=True)}
            lists = (self.folder / f"train_test_split/shuffled_{part}_file_list.json" for part in _PARTS[name])
            shapes = [entry.split("/")[-2:] for path in lists for entry in json.loads(path.read_bytes())]
            chosen = torch.tensor([labels[synset] for synset, _ in shapes])
        except (OSError, ValueError, KeyError) as error:
            raise FocuskitError(f"{self.folder} has faulty category or split lists: {error}") from None
        if not shapes:
            raise FocuskitError(f"{self.folder} lists no {name} shapes")
        points, mask = pad([self._cloud(*shape) for shape in track(shapes, f"reading {name} files")])
        return Samples(points, chosen, mask)

    def _cloud(self, synset: str, shape: str) -> torch.Tensor:
        path = self.folder / synset / f"{shape}.txt"
        path = path if path.is_file() else self.folder / synset / "points" / f"{shape}.pts"
        try:
            points = np.loadtxt(path, np.float32, usecols=(0, 1, 2), ndmin=2)
        except (OSError, ValueError) as error:
            raise FocuskitError(f"{path} cannot be read as points: {error}") from None
        if not len(points) or not np.isfinite(points).all():
            raise FocuskitError(f"{path} is empty or holds NaN or infinite coordinates")
        return torch.from_numpy(np.random.default_rng(zlib.crc32(shape.encode())).permutation(points)[:POINTS].copy())


SOURCE = Source(
    ShapeNet.title,
    folders=(
        "hdf5_data",
        "shapenet",
        "shapenet_part_seg_hdf5_data",
        _TEXT_RELEASE,
        "shapenetcore_partanno_segmentation_benchmark_v0",
    ),
    verify=lambda folder: [ShapeNet(folder).read(name) for name in ("train", "test")],
    url="https://shapenet.cs.stanford.edu/media/shapenet_part_seg_hdf5_data.zip",
    copies=tuple(
        Archive(f"https://huggingface.co/datasets/{name}/resolve/main/{_TEXT_RELEASE}.zip")
        for name in ("cminst/ShapeNet", "wangps/shapenet_segmentation")
    ),
)
