"""The doubly normalised self-attention of PCT and RPC, within each cloud."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.kernels import backend
from focuskit_pointcloud.ops.linear import linear
from focuskit_pointcloud.ops.packing import Packing
from focuskit_pointcloud.ops.padding import block_rows, from_blocks, to_blocks

_CPU_SENDERS = 256
_GPU_PAIRS = 2**28
_EPSILON = 1e-9


def attend(keys: Tensor, values: Tensor, packing: Packing) -> Tensor:
    """`rj = sum over i of Pij vi / (1e-9 + sum over i of Pij)`, with `Pi = softmax over j of <ki, kj>`.

    Both sums run over the senders `i`, so they accumulate tile by tile and no N x N map is held.
    """
    if backend(keys) == "numba":
        return torch.cat([_one_cloud(keys[a:b], values[a:b]) for a, b in pairwise(packing.bounds)])
    keys, values, valid = to_blocks(keys, packing), to_blocks(values, packing), block_rows(packing)[1]
    values = functional.pad(values, (0, 1), value=1) * valid[..., None]
    absent = keys.new_zeros(valid.shape).masked_fill_(~valid, -torch.inf)[:, None]
    step = max(1, _GPU_PAIRS // valid.numel())
    total = values.new_zeros(())
    for senders, sent in zip(keys.split(step, dim=1), values.split(step, dim=1), strict=True):
        total = total + torch.baddbmm(absent, senders, keys.mT).softmax(dim=2).mT @ sent
    return from_blocks(total[..., :-1] / (_EPSILON + total[..., -1:]), packing)


def _one_cloud(keys: Tensor, values: Tensor) -> Tensor:
    """Tiles have one width, the last padded with senders of no weight, so that the matmuls keep their shapes."""
    sent = functional.pad(torch.cat([keys, values, values.new_ones(len(values), 1)], 1), (0, 0, 0, -len(keys) % 64))
    received, mass = values.new_zeros(values.shape), values.new_full((len(values),), _EPSILON)
    for tile in sent.split(_CPU_SENDERS):
        senders, message, present = tile.split([keys.shape[1], values.shape[1], 1], dim=1)
        shares = linear(keys, senders.contiguous()).softmax(dim=0)
        received += linear(shares, message.T.contiguous())
        mass += shares @ present[:, 0].contiguous()
    return received / mass[:, None]
