"""A per-point linear layer on the fastest matmul that torch has for the CPU."""

from torch import Tensor
from torch.nn import functional

from focuskit.kernels import backend

# oneDNN generates code for each new shape, so row counts are rounded up to a multiple of this.
_ROW_STEP = 128
_IMAGES = 16  # on one thread, torch gives a convolution to oneDNN only from this batch size on
_LEAST_CHANNELS = 32


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias` for `(P, C)` rows.

    On the CPU this runs as a 1x1 convolution: torch gives those to oneDNN, which uses the full
    vector width on every maker's processors and is up to twice as fast as the BLAS matmul.
    """
    rows, channels = x.shape
    if backend(x) != "numba" or channels < _LEAST_CHANNELS:
        return functional.linear(x, weight, bias)
    x = functional.pad(x, (0, 0, 0, -rows % _ROW_STEP)) if rows % _ROW_STEP else x.contiguous()
    images = x.view(_IMAGES, 1, -1, channels).permute(0, 3, 1, 2)
    out = functional.conv2d(images, weight[:, :, None, None], bias).permute(0, 2, 3, 1).flatten(0, 2)
    return out[:rows] if rows % _ROW_STEP else out
