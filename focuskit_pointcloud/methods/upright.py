"""Gated refocusing, and a second look at clouds that are clearly tilted."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.kernels.chunks import in_parts
from focuskit.refocus.refocuser import Reading, Refocuser
from focuskit.refocus.second_look import SecondLook
from focuskit_pointcloud.methods.frame import axis_frame, evidence
from focuskit_pointcloud.ops import pack, surface

_LEAST_TILT = math.radians(5)
_LEAST_EVIDENCE = 8.0  # round shapes and sparse clouds have a best frame too, by chance


@dataclass(frozen=True)
class Upright(SecondLook):
    """A cloud whose faces lie off the axes is turned onto them. Dropping points cannot undo a rotation."""

    def correct(self, refocuser: Refocuser, elements: Tensor, first: Reading) -> tuple[Tensor, Tensor]:
        def thin(part: slice) -> Tensor:
            points, packing = pack(elements[part].float(), first.mask[part])
            return packing.unpack(surface(points, packing).thin.flatten(1))

        shapes = torch.cat(in_parts(thin, elements, refocuser.network.module))
        frame = axis_frame(shapes)
        tilted = frame.diagonal(dim1=1, dim2=2).sum(dim=1) < 1 + 2 * math.cos(_LEAST_TILT)
        tilted &= evidence(shapes, frame, first.sizes) > _LEAST_EVIDENCE
        return tilted, elements[tilted] @ frame[tilted].to(elements.dtype)
