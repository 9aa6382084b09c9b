"""Gated refocusing, and a second look at clouds that are clearly tilted."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.kernels.chunks import in_parts
from focuskit.refocus.reader import Reader, Reading
from focuskit.refocus.second_look import Correction, SecondLook
from focuskit_pointcloud.methods.filters import coordinates
from focuskit_pointcloud.methods.frame import axis_frame, evidence
from focuskit_pointcloud.ops import pack, surface
from focuskit_pointcloud.ops.normals import turned

LEAST_TILT = math.radians(5)
LEAST_EVIDENCE = 8.0  # round shapes and sparse clouds have a best frame too, by chance


@dataclass(frozen=True)
class Upright(SecondLook):
    """A cloud whose faces lie off the axes is turned onto them. Dropping points cannot undo a rotation."""

    keyword, correction, action = "upright", "turn", "turned"

    def correct(self, reader: Reader, elements: Tensor, first: Reading) -> tuple[Tensor, Tensor]:
        def thin(part: slice) -> Tensor:
            points, packing = pack(coordinates(elements[part]), first.mask[part])
            return packing.unpack(surface(points, packing).thin.flatten(1))

        shapes = torch.cat(in_parts(thin, elements, reader.network.module))
        frame = axis_frame(shapes)
        tilted = frame.diagonal(dim1=1, dim2=2).sum(dim=1) < 1 + 2 * math.cos(LEAST_TILT)
        tilted &= evidence(shapes, frame, first.sizes) > LEAST_EVIDENCE
        return tilted, turned(elements, frame)[tilted]


def turn() -> Correction:
    """The edit of `Upright` alone."""
    return Correction(Upright())
