"""The doubly normalised self-attention of PCT and RPC, within each cloud."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.kernels import backend
from focuskit_pointcloud.ops.linear import linear
from focuskit_pointcloud.ops.packing import Packing
from focuskit_pointcloud.ops.padding import block_rows, from_blocks, to_blocks

_CPU_SENDERS = 512
_GPU_PAIRS = 2**28
_EPSILON = 1e-9
_FLOOR = -60  # exp of this is nothing beside the epsilon, and lower values would make slow denormals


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
    """Senders are padded with ones of no weight, so that the matmuls come in few shapes."""
    parts = keys, values, values.new_ones(len(values), 1)
    padded = (functional.pad(part, (0, 0, 0, -len(keys) % 64)) if len(keys) % 64 else part for part in parts)
    received, mass = values.new_zeros(values.shape), values.new_full((len(values),), _EPSILON)
    for senders, message, present in zip(*(part.split(_CPU_SENDERS) for part in padded), strict=True):
        scores = linear(keys, senders)
        scores = scores.sub_(scores.detach().amax(dim=0)).clamp_(min=_FLOOR).exp_()
        share = present[:, 0] / scores.sum(dim=0)  # the softmax's divisor goes to the smaller factor
        received += linear(scores, (message.T * share).contiguous())
        mass += scores @ share
    return received / mass[:, None]
