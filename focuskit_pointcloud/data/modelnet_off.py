"""Princeton's raw ModelNet meshes, `<class>/{train,test}/<class>_NNNN.off`."""

from pathlib import Path

import torch

from focuskit.data.batch import pad
from focuskit.data.dataset import Split
from focuskit.data.samples import Samples
from focuskit.data.sources import Source, cache_folder
from focuskit.support.cache import cache_key
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track
from focuskit_pointcloud import io
from focuskit_pointcloud.data import modelnet40
from focuskit_pointcloud.data.base import POINTS, CloudDataset
from focuskit_pointcloud.data.h5 import read_h5, write_h5
from focuskit_pointcloud.data.normalise import unit_ball
from focuskit_pointcloud.io.convention import turn_up
from focuskit_pointcloud.ops import pack
from focuskit_pointcloud.ops.farthest import farthest_points


class ModelNetMeshes(CloudDataset):
    """Each surface as 1,024 evenly spread points, turned from z up to y up. Splits are cached."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.classes = folder, _classes(folder)
        self.title = f"ModelNet{len(self.classes)}, sampled from its meshes"

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a tree of ModelNet's classes, with files named as it names them."""
        classes = _classes(path)
        return bool(classes) and all(
            name in modelnet40.CLASSES and any(path.glob(f"{name}/*/{name}_*.off")) for name in classes
        )

    def read(self, name: Split) -> Samples:
        files = {
            path: label
            for label, each in enumerate(self.classes)
            for path in sorted((self.folder / each / name).glob("[!.]*.off"))
        }
        if not files:
            raise FocuskitError(f"{self.folder} has no CLASS/{name}/*.off")
        listing = [(path.name, label, path.stat().st_size, path.stat().st_mtime_ns) for path, label in files.items()]
        cached = cache_folder() / "modelnet_off" / f"{cache_key(listing)}.h5"
        if not cached.is_file():
            points, mask = pad([_cloud(path) for path in track(list(files), f"sampling {name} meshes")])
            write_h5(cached, unit_ball(Samples(points, torch.tensor(list(files.values())), mask)))
        return read_h5(cached, len(self.classes))


def _classes(folder: Path) -> tuple[str, ...]:
    splits = (path for name in ("train", "test") for path in folder.glob(f"[!._]*/{name}"))
    return tuple(sorted({path.parent.name for path in splits}))


def _cloud(path: Path) -> torch.Tensor:
    scan = io.read(path)
    surface = turn_up(scan.points[scan.valid], "z")
    points, packing = pack(torch.from_numpy(surface - surface.mean(axis=0)).float()[None])
    return points[farthest_points(points, packing, min(POINTS, len(points)))[0]]


SOURCE = Source(
    "ModelNet40's meshes",
    folders=("ModelNet40", "modelnet40_meshes"),
    verify=lambda folder: [ModelNetMeshes(folder).read(name) for name in ("train", "test")],
    url="http://modelnet.cs.princeton.edu/ModelNet40.zip",
    holds=lambda folder: bool(_classes(folder)),
)
