"""Max pooling over each of a cloud's eight parts."""

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, kernel, over_rows
from focuskit_pointcloud.ops.packing import Packing


def octant_max(x: Tensor, octants: Tensor, packing: Packing) -> Tensor:
    """`(B, 8, C)`: the maximum of `relu(x)` over each cloud's rows with `octants` 0 to 7; 0 if none."""
    shape = packing.sizes.shape[0], 8, x.shape[1]
    match backend(x):
        case "plain":
            x = x if packing.valid is None else x.where(packing.valid.flatten()[:, None], 0)
            cells = (8 * packing.owner + octants)[:, None].expand_as(x)
            return x.new_zeros(8 * shape[0], shape[2]).scatter_reduce(0, cells, x, "amax").view(shape)
        case "numba":
            found = np.full(shape, -1, np.int32)
            over_rows(_winners, shape[0], array(x), array(octants), packing.bounds, found, grain=1)
            winners = torch.from_numpy(found)
        case "triton":
            from focuskit_pointcloud.ops import octant_triton

            winners = octant_triton.winners(x.detach().contiguous(), octants.contiguous(), packing)
    return x.gather(0, winners.flatten(0, 1).clamp(min=0).long()).view(shape) * (winners >= 0)


@kernel
def _winners(first: int, last: int, x: np.ndarray, octants: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    for b in range(first, last):
        tops = np.zeros(out.shape[1:], np.float32)
        for i in range(bounds[b], bounds[b + 1]):
            row, top, winner, place = x[i], tops[octants[i]], out[b, octants[i]], np.int32(i)
            for c in range(len(row)):
                value, held, holder = row[c], top[c], winner[c]
                top[c], winner[c] = max(value, held), place if value > held else holder
