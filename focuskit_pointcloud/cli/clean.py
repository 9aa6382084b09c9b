"""`focuskit clean`."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from focuskit.cli import options, outputs
from focuskit.cli.predict import Up


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # Triton, which torch may load, reports what is left as leaks
        gc.freeze()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Spare the search for garbage among numba's many objects, which is a fifth of the time for a million points."""
    atexit.register(_skip_last_collection)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_no_collection()
def command(
    file: Annotated[Path, Argument(metavar="FILE", readable=False, help="A point cloud.")],
    *,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write it; the suffix names the format.")],
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto takes sweep for a lidar sweep and surface for any other cloud. The others are "
            "sor, radius, dror, dsor, feature-sum and module:name. Numbers follow colons, as in sor:8:2.",
        ),
    ] = "auto",
    mark: Annotated[bool, Option("--mark", help="Keep every point, and add the attribute `outlier`.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Allow --out to be the input.")] = False,
    model: Annotated[str, Option(metavar="M", help="The model that feature-sum reads.")] = "default",
    up: Up = None,
    json: options.Json = None,
    html: outputs.Html = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Write a point cloud again without its outliers."""
    from focuskit_pointcloud.outliers import clean

    outputs.check_apart([file, out, model], json=json, html=html)
    result = clean(
        file,
        out,
        method=method,
        mark=mark,
        overwrite=overwrite,
        model=model,
        up=up,
        views=bool(html),
        seed=seed,
        device=device,
    )
    outputs.write(result, json, html)
    found, valid = len(result.outliers), result.total - result.invalid
    fate = "marked" if mark else "removed"
    print(f"{result.out}: {fate} {found:,} of {valid:,} points ({found / valid:.2%}) by {result.method}")
    for note in result.notes:
        print(f"  {note}")
    if result.invalid:
        print(f"  {result.invalid:,} more rows hold no point")
    if result.lost:
        print(f"  not carried over into {out.name}: {', '.join(result.lost)}")
