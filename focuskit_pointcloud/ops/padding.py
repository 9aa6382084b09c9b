"""Packed rows as `(B, longest, C)` blocks, for the steps that need one matrix per cloud."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from focuskit_pointcloud.ops.packing import Packing


def block_rows(packing: Packing) -> tuple[Tensor, Tensor]:
    """The row at each place of the blocks, a cloud's last row repeating, and which places are real."""
    sizes = packing.offsets.diff()[:, None]
    place = torch.arange(packing.width if packing.traced else int(packing.sizes.max()), device=sizes.device)
    return packing.offsets[:-1, None] + torch.minimum(place, sizes - 1), place < sizes


def to_blocks(rows: Tensor, packing: Packing) -> Tensor:
    """`(P, ...)` to `(B, longest, ...)` in packed order; a view if all clouds are of one size."""
    if packing.even:
        return rows.unflatten(0, (packing.sizes.shape[0], -1))
    return rows[block_rows(packing)[0]]


def from_blocks(blocks: Tensor, packing: Packing) -> Tensor:
    """The inverse of `to_blocks`."""
    if packing.even:
        return blocks.flatten(0, 1)
    owner = packing.owner
    return blocks[owner, torch.arange(len(owner), device=owner.device) - packing.offsets[owner]]


def transform(rows: Tensor, matrices: Tensor, packing: Packing) -> Tensor:
    """Each row `(P, C)` times its cloud's matrix `(B, C, D)`."""
    return from_blocks(to_blocks(rows, packing) @ matrices, packing)


def leading(rows: Tensor, packing: Packing) -> tuple[Tensor, Packing]:
    """Of row numbers `(B, M)`, each cloud's first `min(M, size)`, and the packing of those rows."""
    sizes = packing.sizes.clip(max=rows.shape[1])
    places = np.flatnonzero(np.arange(rows.shape[1]) < sizes[:, None])
    chosen = rows.flatten()[torch.from_numpy(places).to(rows.device, non_blocking=True)]
    return chosen, replace(packing, sizes=sizes, source=packing.source[chosen])
