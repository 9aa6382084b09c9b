"""What calibration tries on a point model."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples
from focuskit.network import Network
from focuskit.refocus.trials import Trials
from focuskit_pointcloud.corruptions import CORRUPTIONS, MODELNET_C
from focuskit_pointcloud.methods.detectors import point_detectors


def point_trials(network: Network, generic: Trials) -> Trials:
    """Geometry helps any point model. One that labels each point needs damage that leaves every point in its row."""
    own = {name: partial(_at_any_scale, CORRUPTIONS[name]) for name in MODELNET_C}
    output = network.output
    return Trials(
        corruptions=generic.corruptions if output.per_element else own,
        influences=("votes-off-surface", "argmax"),
        policies=("gated",),
        blind_policies=("above:2/sor", "above:1/median-or", "median-or"),
        surprise_policies=("flagged/surprising:3",),
        additions=("turn/mean", "denoise/mean"),
        detectors=point_detectors(network),
    )


def _at_any_scale(corruption: Corruption, samples: Samples, level: int, random: np.random.Generator) -> Samples:
    """A corruption for the unit ball, on clouds of any size and place."""
    points, valid = samples.elements[..., :3].float(), samples.valid[..., None]
    centre = (points * valid).sum(dim=1, keepdim=True) / valid.sum(dim=1, keepdim=True)
    radius = ((points - centre) * valid).norm(dim=2, keepdim=True).amax(dim=1, keepdim=True).clamp(min=1e-12)
    inside = torch.cat([(points - centre) / radius, samples.elements[..., 3:].float()], dim=2)
    damaged = corruption(replace(samples, elements=inside), level, random)
    back = torch.cat([damaged.elements[..., :3] * radius + centre, damaged.elements[..., 3:]], dim=2)
    return replace(damaged, elements=back.to(samples.elements.dtype))
