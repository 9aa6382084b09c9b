"""The mean and covariance of rows, from which a norm after a linear layer gets its statistics."""

from typing import Any

import torch
from torch import Tensor

from focuskit_pointcloud.ops.linear import linear


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean `(C,)` and the biased covariance `(C, C)` of rows `(P, C)`, whose mean is not far above their spread."""
    return _Moments.apply(x)


class _Moments(torch.autograd.Function):
    """The covariance is symmetric, which saves a quarter of its matmul and half of its gradient's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, half = x.mean(dim=0), x.shape[1] // 2
        upper, corner = x[:, :half].T @ x, x[:, half:].T @ x[:, half:]
        products = torch.cat([upper, torch.cat([upper[:, half:].T, corner], dim=1)])
        ctx.save_for_backward(x, mean)
        return mean, products / len(x) - mean.outer(mean)

    @staticmethod
    def backward(ctx: Any, to_mean: Tensor, to_covariance: Tensor) -> Tensor:  # type: ignore[override]
        x, mean = ctx.saved_tensors
        both = (to_covariance + to_covariance.T) / len(x)
        return linear(x, both, to_mean / len(x) - both @ mean)
