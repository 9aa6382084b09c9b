"""Point-cloud corruptions by name. They damage x, y and z, and any further channels follow their points."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from focuskit.data.batch import pad
from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.corruptions import modelnet_c, unseen
from focuskit_pointcloud.corruptions.channels import carried
from focuskit_pointcloud.ops.normals import normal_columns

MODELNET_C = ("scale", "jitter", "rotate", "dropout_global", "dropout_local", "add_global", "add_local")
UNSEEN = ("shear", "impulse", "density", "occlusion", "lidar")


def _each_cloud(
    name: str,
    damage: Callable[[np.ndarray, int, np.random.Generator], np.ndarray],
    samples: Samples,
    level: int,
    random: np.random.Generator,
) -> Samples:
    if not 1 <= level <= 5:
        raise FocuskitError(f"corruption levels run from 1 to 5, got {level}")
    clouds = list(samples.elements.numpy())
    if samples.mask is not None:
        clouds = [cloud[valid] for cloud, valid in zip(clouds, samples.mask.numpy(), strict=True)]
    damaged = [damage(cloud[:, :3], level, random) for cloud in clouds]
    if samples.elements.shape[2] > 3:
        normals = normal_columns(samples.elements)
        damaged = [carried(name, *pair, normals, random) for pair in zip(clouds, damaged, strict=True)]
    points, mask = pad([torch.from_numpy(cloud.astype(np.float32)) for cloud in damaged])
    added = mask & (torch.arange(mask.shape[1]) >= samples.valid.sum(dim=1, keepdim=True))
    return Samples(points, samples.labels, None if mask.all() else mask, added if added.any() else None)


CORRUPTIONS: dict[str, Corruption] = {
    name: partial(_each_cloud, name, getattr(module, name))
    for module, names in ((modelnet_c, MODELNET_C), (unseen, UNSEEN))
    for name in names
}
