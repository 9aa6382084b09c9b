"""Point-cloud data sets, by name or by the layout of a path."""

from collections.abc import Callable
from pathlib import Path

from focuskit.dataset import Dataset
from focuskit.sources import Source
from focuskit_pointcloud.data import modelnet40, modelnetc
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.data.folder import ClassFolders
from focuskit_pointcloud.data.modelnet40 import ModelNet40
from focuskit_pointcloud.data.suite import Suite

_NAMED: dict[str, tuple[Source, Callable[[], Dataset]]] = {
    "demo": (Source("generated shapes of ten ModelNet40 classes"), Demo),
    "modelnet40": (modelnet40.SOURCE, lambda: ModelNet40(modelnet40.SOURCE.locate())),
    "modelnetc": (modelnetc.SOURCE, modelnetc.open_modelnetc),
}
_LAYOUTS = (Suite, ModelNet40, ClassFolders)

SOURCES = {name: source for name, (source, _) in _NAMED.items()}


def open_clouds(name: str) -> Dataset | None:
    """The data set with this name, or at this path if its layout is known."""
    if name in _NAMED:
        return _NAMED[name][1]()
    return next((layout(Path(name)) for layout in _LAYOUTS if layout.holds(Path(name))), None)
