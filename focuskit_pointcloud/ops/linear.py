"""A per-point linear layer on the fastest matmul that torch has for the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from focuskit.kernels import backend

# oneDNN generates code for each new shape, so row counts are rounded up to a multiple of this.
_ROW_STEP = 128
_IMAGES = 16  # on one thread, torch gives a convolution to oneDNN only from this batch size on
_LEAST_CHANNELS = 32
_MANY_ROWS = 8192  # from here on, generating code costs less than the copies that rounding needs

# glibc gives freed memory back to the system until it has seen one large block freed, and the page faults that follow
# take a third of a batch's time. This block is never touched, and is just under the largest size that counts.
np.empty(31 * 2**20, np.uint8)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias` for `(P, C)` rows.

    On the CPU this runs as a 1x1 convolution: torch gives those to oneDNN, which uses the full
    vector width on every maker's processors and is up to twice as fast as the BLAS matmul.
    """
    rows, channels = x.shape
    if backend(x) != "numba" or channels < _LEAST_CHANNELS:
        return functional.linear(x, weight, bias)
    if rows >= _MANY_ROWS and rows % _ROW_STEP and _takes_any_rows():
        return _AnyRows.apply(x.contiguous(), weight, bias)
    x = functional.pad(x, (0, 0, 0, -rows % _ROW_STEP)) if rows % _ROW_STEP else x.contiguous()
    out = functional.conv2d(_images(x, _IMAGES), weight[:, :, None, None], bias).permute(0, 2, 3, 1).flatten(0, 2)
    return out[:rows] if rows % _ROW_STEP else out


def _images(x: Tensor, count: int) -> Tensor:
    return x.view(count, 1, -1, x.shape[1]).permute(0, 3, 1, 2)


def _takes_any_rows() -> bool:
    return torch.backends.mkldnn.is_available() and not torch.is_autocast_enabled("cpu")


def _one_image(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out = torch.mkldnn_convolution(
        _images(x, 1), weight.contiguous()[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1
    )
    return out.permute(0, 2, 3, 1).flatten(0, 2).detach()  # no view, so that it may be changed in place


class _AnyRows(torch.autograd.Function):
    """The same without padding, which in training would copy every input and every gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _one_image(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        (x, weight), grad = ctx.saved_tensors, grad.contiguous()
        to_x = _one_image(grad, weight.T, None) if ctx.needs_input_grad[0] else None
        to_weight = None
        if ctx.needs_input_grad[1]:
            most = len(x) - len(x) % _ROW_STEP
            images, gradients = _images(x[:most], _IMAGES), _images(grad[:most], _IMAGES)
            to_weight = conv2d_weight(images, (*weight.shape, 1, 1), gradients)[:, :, 0, 0]
            to_weight = to_weight + grad[most:].T @ x[most:]
        return to_x, to_weight, grad.sum(dim=0) if ctx.needs_input_grad[2] else None
