"""From a file to the same file without its outliers."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from focuskit.loading import open_model
from focuskit.modality import Model
from focuskit.support import registry
from focuskit.support.errors import FocuskitError
from focuskit.support.files import check_writable
from focuskit_pointcloud import io
from focuskit_pointcloud.io.convention import turn_up
from focuskit_pointcloud.outliers.methods import FeatureSum, Method, Radius, Sor, Surface
from focuskit_pointcloud.outliers.result import Cleaning
from focuskit_pointcloud.outliers.view import cloud_view


def clean(
    file: str | Path,
    out: str | Path,
    *,
    method: str = "surface",
    mark: bool = False,
    overwrite: bool = False,
    views: bool = False,
    model: str | Path | Model = "default",
    up: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Cleaning:
    """Write `file` to `out` without its outliers and NaN rows.

    Args:
        method: a name with optional numbers, such as `sor:8:2`.
        mark: keep every row, and add the attribute `outlier`.
        overwrite: allow `out` to be `file`.
        views: add what a page needs to draw the cloud.
        model: for `feature-sum` alone, as are `up`, `seed` and `device`.
    """
    file, out = Path(file), Path(out)
    if not overwrite and out.exists() and file.exists() and out.samefile(file):
        raise FocuskitError(f"{out} is the input; choose another output, or give --overwrite")
    io.check_output(out)
    scan = io.read(file)
    check_writable(out)
    up = up or scan.up or "y"
    known: dict[str, Callable[..., Method]] = {
        "surface": Surface,
        "sor": Sor,
        "radius": Radius,
        "feature-sum": lambda: FeatureSum(open_model(model, device), up, seed),
    }
    scores = np.full(len(scan.points), np.nan)
    scores[scan.valid] = registry.build("method", method, known)(
        scan.points if scan.valid.all() else scan.points[scan.valid]
    )
    outliers, kept = scores > 0, int((scores <= 0).sum())
    if not kept and not mark:
        raise FocuskitError(f"{method} would remove every point of {file}; nothing was written")
    return Cleaning(
        file=file,
        out=out,
        method=method,
        total=len(scores),
        invalid=int((~scan.valid).sum()),
        kept=kept,
        marked=mark,
        lost=io.write_cleaned(scan, out, outliers, mark),
        outliers=np.flatnonzero(outliers).tolist(),
        view=cloud_view(turn_up(scan.points, up), scores - np.nanmin(scores), scores <= 0) if views else None,
    )
