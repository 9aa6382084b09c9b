"""Gated refocusing, and a second look at clouds that seem tilted."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.refocus.gated import Gated
from focuskit.refocus.refocuser import Reading, Refocuser
from focuskit_pointcloud.models.frame import NEIGHBOURS, axis_frame, local_spread
from focuskit_pointcloud.ops import knn, pack

_LEAST_TILT = math.radians(5)


@dataclass(frozen=True)
class Upright(Gated):
    """After gating, a cloud whose faces lie off the axes is classified again, turned onto them.

    Dropping points cannot undo a rotation. Some shapes stand askew by nature, so the answer is the
    mean of both class distributions, in which the surer one prevails.
    """

    def __call__(self, refocuser: Refocuser, elements: Tensor, first: Reading) -> tuple[Tensor, Tensor]:
        logits, kept = super().__call__(refocuser, elements, first)
        points, packing = pack(elements.detach().float(), kept)
        frame = axis_frame(local_spread(points, knn(points, packing, NEIGHBOURS), packing), packing)
        tilted = frame.diagonal(dim1=1, dim2=2).sum(dim=1) < 1 + 2 * math.cos(_LEAST_TILT)
        if tilted.any():
            logits = logits.clone()  # they may be the first pass's own
            turned = refocuser.classify(elements[tilted] @ frame[tilted].to(elements.dtype), kept[tilted])
            logits[tilted] = torch.logaddexp(logits[tilted].log_softmax(dim=1), turned.log_softmax(dim=1)) - math.log(2)
        return logits, kept
