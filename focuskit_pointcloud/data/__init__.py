"""Point-cloud data sets, by name or by the layout of a path."""

from collections.abc import Callable
from pathlib import Path

from focuskit.data.dataset import Dataset
from focuskit.data.sources import Source
from focuskit_pointcloud.data import modelnet40, modelnet40c, modelnet_off, modelnetc, scanobjectnn, shapenet
from focuskit_pointcloud.data.adversarial import Adversarial
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.data.folder import ClassFolders
from focuskit_pointcloud.data.modelnet40 import ModelNet40
from focuskit_pointcloud.data.modelnet40c import ModelNet40C
from focuskit_pointcloud.data.modelnet_off import ModelNetMeshes
from focuskit_pointcloud.data.scanobjectnn import ScanObjectNN
from focuskit_pointcloud.data.shapenet import ShapeNet
from focuskit_pointcloud.data.suite import Suite


def _scanobjectnn(variant: str) -> tuple[Source, Callable[[], Dataset]]:
    source = scanobjectnn.source(variant)
    return source, lambda: ScanObjectNN(source.locate(), variant)


_NAMED: dict[str, tuple[Source, Callable[[], Dataset]]] = {
    "demo": (Source("generated shapes of ten ModelNet40 classes"), Demo),
    "modelnet40": (modelnet40.SOURCE, lambda: ModelNet40(modelnet40.SOURCE.locate())),
    "modelnetc": (modelnetc.SOURCE, modelnetc.open_modelnetc),
    "modelnet40-c": (modelnet40c.SOURCE, lambda: ModelNet40C(modelnet40c.SOURCE.locate())),
    "modelnet40-off": (modelnet_off.SOURCE, lambda: ModelNetMeshes(modelnet_off.SOURCE.locate())),
    "scanobjectnn": _scanobjectnn("OBJ_BG"),
    "scanobjectnn-nobg": _scanobjectnn("OBJ_ONLY"),
    "scanobjectnn-hardest": _scanobjectnn("PB_T50_RS"),
    "shapenet": (shapenet.SOURCE, lambda: ShapeNet(shapenet.SOURCE.locate())),
}
_LAYOUTS = (Suite, ShapeNet, ModelNet40, ModelNet40C, ScanObjectNN, ModelNetMeshes, ClassFolders)

SOURCES = {name: source for name, (source, _) in _NAMED.items()}


def open_clouds(name: str) -> Dataset | None:
    """The data set with this name, or at this path if its layout is known."""
    if name in _NAMED:
        return _NAMED[name][1]()
    if Adversarial.holds(Path(name)):
        return Adversarial(Path(name), open_clouds)
    return next((layout(Path(name)) for layout in _LAYOUTS if layout.holds(Path(name))), None)
