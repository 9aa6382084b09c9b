"""HDF5 files with the keys `data` `(M, N, 3)` and `label`, and `size` if clouds are padded.

Further channels of the points are in `data` after x, y and z, or else under `channels` or `normal`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import h5py
import numpy as np
import torch
from pydantic import BaseModel, ValidationError

from focuskit.data.samples import Samples, sample_indices
from focuskit.support.errors import FocuskitError, unreadable
from focuskit.support.files import atomic

_BESIDE = ("channels", "normal", "normals")


class Origin(BaseModel):
    """What the clouds in a file that focuskit wrote were made from. `source` is that data's name or path."""

    version: Literal[1] = 1
    title: str
    classes: tuple[str, ...]
    source: str | None = None


@contextmanager
def open_h5(path: Path) -> Iterator[h5py.File]:
    """The file for reading; a fault in it becomes an error that names it."""
    if not path.is_file():
        raise FocuskitError(f"{path} is missing")
    try:
        with path.open("rb") as stream, h5py.File(stream, "r") as file:  # through a stream, HDF5 takes no lock
            yield file
    except OSError as error:
        raise FocuskitError(f"{path} is not a whole HDF5 file: {error}") from None


def read_origin(path: Path, attribute: str) -> Origin | None:
    """The origin under this attribute, if the file has it."""
    with open_h5(path) as file:
        text = file.attrs.get(attribute)
    try:
        return None if text is None else Origin.model_validate_json(text)
    except ValidationError as error:
        raise unreadable(path, error) from None


def count_clouds(path: Path) -> int:
    """The number of clouds in a file, without reading them."""
    with open_h5(path) as file:
        return file["label"].size if isinstance(file.get("label"), h5py.Dataset) else 0


def read_h5(
    path: Path,
    classes: int,
    points: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    channels: int | None = 0,
) -> Samples:
    """The first `points` of each cloud, as float32, for a seeded sample of `limit` clouds.

    The points have exactly this many `channels` after x, y and z, or with None all that the file holds.
    """
    with open_h5(path) as file:
        for key in ("data", "label"):
            if not isinstance(file.get(key), h5py.Dataset) or file[key].dtype.kind not in "iuf":
                raise FocuskitError(f"{path} has no key {key!r} that holds numbers")
        shape, labels = file["data"].shape, file["label"][:].astype(np.int64).ravel()
        if len(shape) != 3 or shape[2] < 3 or shape[0] != len(labels) or 0 in shape:
            raise FocuskitError(f"{path} has data of shape {shape} and {len(labels)} labels, expected (M, N, 3) and M")
        rows = sample_indices(len(labels), limit, seed) if limit and limit < len(labels) else slice(None)
        clouds = torch.from_numpy(file["data"][rows, :points]).float()
        beside = [file[key] for key in _BESIDE if getattr(file.get(key), "shape", ())[:-1] == shape[:2]]
        if channels == 0:
            clouds = clouds[..., :3].contiguous()
        elif shape[2] == 3 and beside:
            clouds = torch.cat([clouds, torch.from_numpy(beside[0][rows, :points]).float()], dim=2)
        sizes = torch.from_numpy(file["size"][:][rows]) if "size" in file else None
    if channels not in (None, clouds.shape[2] - 3):
        raise FocuskitError(
            f"the model takes {channels} channels after x, y and z, and {path} has {clouds.shape[2] - 3}"
        )
    if labels.min() < 0 or labels.max() >= classes:
        raise FocuskitError(f"{path} has labels outside 0..{classes - 1}")
    if not np.isfinite(clouds.numpy()).all():
        raise FocuskitError(f"{path} holds NaN or infinite coordinates")
    mask = None if sizes is None else torch.arange(clouds.shape[1]) < sizes[:, None]
    return Samples(clouds, torch.from_numpy(labels[rows]), mask)


def write_h5(path: Path, samples: Samples, **attributes: str) -> None:
    """Store samples whose valid points come first."""
    with atomic(path) as temporary, h5py.File(temporary, "w") as file:
        file["data"], file["label"] = samples.elements[..., :3].numpy(), samples.labels.numpy()[:, None]
        if samples.elements.shape[2] > 3:
            file["channels"] = samples.elements[..., 3:].numpy()
        if samples.mask is not None:
            file["size"] = samples.mask.sum(dim=1).numpy()
        file.attrs.update(attributes)
