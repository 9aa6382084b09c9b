"""From a file to the same file without its outliers."""

from pathlib import Path
from typing import Any

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.guard import guard, same_file
from focuskit.support.kinds import Kind
from focuskit.view import View
from focuskit_pointcloud import io
from focuskit_pointcloud.outliers.base import Method
from focuskit_pointcloud.outliers.methods import build_method
from focuskit_pointcloud.outliers.neighbours import Neighbours
from focuskit_pointcloud.outliers.result import Cleaning
from focuskit_pointcloud.outliers.sweep import Auto
from focuskit_pointcloud.outliers.view import cloud_view

_ONLY_FOR_POINTS = (".ply", ".pcd", ".las", ".laz", ".e57")


def clean(
    file: str | Path,
    out: str | Path,
    *,
    method: str | Method = "auto",
    mark: bool = False,
    overwrite: bool = False,
    views: bool = False,
    model: Any = "default",
    up: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Cleaning:
    """Write `file` to `out` without its outliers and without the rows that hold no point.

    Args:
        method: a `Method`, a name with optional numbers such as `sor:8:2`, or `module:name`.
        mark: keep every row, and add the attribute `outlier`.
        overwrite: allow `out` to be `file`.
        views: add what a page needs to draw the cloud.
        model: a name, a path or a `Model`. It is for `feature-sum` alone, as are `seed` and `device`.
        up: the axis that points up, for `feature-sum`, the views and a converted file to state.
    """
    file, out = Path(file), Path(out)
    if not overwrite and file.exists() and same_file(out, file):
        raise FocuskitError(f"{out} is the input; choose another output, or give --overwrite")
    io.check_output(out)
    guard(out, Kind("a point cloud", _holds_scan), [model])
    scan = io.read(file)
    up = scan.up = up or scan.up
    method = build_method(method, model, up or "y", seed, device)
    cloud = Neighbours(scan.points if scan.valid.all() else scan.points[scan.valid], scan.origin)
    method, distinct = method.choose(cloud) if isinstance(method, Auto) else (method, method.checked_score(cloud))
    scores = np.full(len(scan.points), np.nan)
    scores[scan.valid] = distinct[cloud.inverse]
    outliers, kept = scores > 0, int((scores <= 0).sum())
    if not kept and not mark:
        raise FocuskitError(f"{method.name} would remove every point of {file}; nothing was written")
    view = _view(scan.points, scores, up or _up_of_sweep(cloud) or "y") if views else None
    return Cleaning(
        file=file,
        out=out,
        method=method.name,
        sensor=cloud.viewpoint.tolist() if method.uses_viewpoint else None,
        notes=[_sensor_note(cloud)] if method.uses_viewpoint else [],
        total=len(scores),
        invalid=int((~scan.valid).sum()),
        kept=kept,
        marked=mark,
        lost=io.write_cleaned(scan, out, outliers, mark),
        outliers=np.flatnonzero(outliers).tolist(),
        view=view,
    )


def _holds_scan(path: Path) -> bool:
    if io.suffix_of(path) not in _ONLY_FOR_POINTS:
        try:
            io.read(path)
        except FocuskitError:
            return False
    return True


def _sensor_note(cloud: Neighbours) -> str:
    place = ", ".join(f"{round(value, 2) + 0:.12g}" for value in cloud.viewpoint.tolist())
    if cloud.sensor is None:
        return f"The cloud does not look like a sweep of a spinning lidar. Its sensor was assumed to be at ({place})."
    return f"The cloud is taken for one sweep of a spinning lidar at ({place})."


def _up_of_sweep(cloud: Neighbours) -> str | None:
    """The axis nearest to a sweep's spin axis. Most rays point downwards, which gives the sign."""
    if cloud.sensor is None:
        return None
    axis = int(np.abs(cloud.sensor.axis).argmax())
    return ("" if np.median(cloud.points[:, axis]) < cloud.sensor.origin[axis] else "-") + "xyz"[axis]


def _view(points: np.ndarray, scores: np.ndarray, up: str) -> View:
    from focuskit_pointcloud.io.convention import turn_up  # its module imports torch

    return cloud_view(turn_up(points, up), scores - np.nanmin(scores), scores <= 0)
