"""An edit that smooths a noisy cloud. Dropping points cannot undo noise on all of them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.kernels.chunks import in_parts
from focuskit.refocus.policy import Draft, Edit
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.methods.filters import coordinates
from focuskit_pointcloud.ops import Packing, pack, surface

_ROUNDS = 2


@dataclass(frozen=True)
class Denoise(Edit):
    """In a cloud whose `flatness` is below `below`, moves each point onto the plane of its neighbours, twice."""

    keyword, action = "denoise", "smoothed"

    below: float = 0.55

    def __post_init__(self) -> None:
        if not 0 < self.below <= 1:
            raise FocuskitError(f"the flatness to smooth below must lie in (0, 1], got {self.below}")

    def __call__(self, draft: Draft) -> tuple[Tensor, Tensor]:
        def smoothed(part: slice) -> Tensor:
            elements, mask = draft.elements[part], draft.mask[part]
            points, packing = pack(coordinates(elements), mask)
            rough = flatness(points, packing) < self.below
            if not torch.compiler.is_compiling() and not rough.any():
                return elements
            for _ in range(_ROUNDS):
                points = points + surface(points, packing).to_plane(points)
            moved = torch.cat([packing.unpack(points).to(elements.dtype), elements[..., 3:]], dim=2)
            return moved.where(rough[:, None, None] & mask[..., None], elements)

        return torch.cat(in_parts(smoothed, draft.elements, draft.reader.network.module)), draft.mask


def flatness(points: Tensor, packing: Packing) -> Tensor:
    """How flat each cloud's flattest neighbourhoods are, `(B,)`: 1 for a plane, and about 0.4 for noise."""
    squares = 1.5 * surface(points, packing).thin.square().sum(dim=(1, 2))
    sums = packing.unpack(torch.stack([squares**4, torch.ones_like(squares)], dim=1)).sum(dim=1)
    return (sums[:, 0] / sums[:, 1]) ** (1 / 8)
