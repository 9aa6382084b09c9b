"""The rotation that lays a cloud's faces and struts along the axes.

`shapes` are the `thin` matrices of `ops.surface`, as `(B, N, 9)` with zeros at padding.
"""

import functools

import numpy as np
import torch
from torch import Tensor

_RELUCTANCE = 0.03


def axis_frame(shapes: Tensor) -> Tensor:
    """For each cloud the rotation `(B, 3, 3)` that best diagonalises its local shape matrices.

    The score of `R` is the sum over points of `|diag(R' M R)|^2`. That is linear in the sum of
    `M (x) M`, so one matmul scores a whole grid of rotations; finer grids follow. `_RELUCTANCE`
    is the share of the score that a turn must gain per squared radian, which leaves a shape
    without a clear frame as it is.
    """
    moments = (shapes.mT @ shapes).double()
    price = _RELUCTANCE * moments.diagonal(dim1=1, dim2=2).sum(dim=1, keepdim=True) + 1e-9
    frame = torch.eye(3, dtype=torch.float64, device=moments.device).expand(moments.shape[0], 3, 3)
    for reach, steps in ((0.9, 8), (0.12, 4), (0.03, 3)):
        turns, sums, weights = (torch.from_numpy(each).to(moments.device) for each in _grid(reach, steps))
        both = torch.einsum("bia,bjc->bijac", frame, frame).reshape(-1, 9, 9)
        closeness = frame.mT.flatten(1) @ turns.flatten(1).T  # the trace: 3 - angle^2 for small turns
        frame = (
            frame @ turns[((both.mT @ moments @ both).flatten(1) @ sums @ weights + price * closeness).argmax(dim=1)]
        )
    return frame.to(shapes.dtype)


def evidence(shapes: Tensor, frame: Tensor, sizes: Tensor) -> Tensor:
    """The points' mean gain in score from turning by `frame`, in standard errors, `(B,)`."""
    turned = shapes @ (frame[:, :, None] * frame[:, None]).flatten(1, 2)
    gains = (turned.square() - shapes[..., ::4].square()).sum(dim=2)
    total = gains.sum(dim=1)
    return total / (gains.square().sum(dim=1) - total.square() / sizes).clamp(min=1e-12).sqrt()


@functools.cache
def _grid(reach: float, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rotations by up to `reach` radians, and two matrices `(81, 15)` and `(15, G)` that score each.

    The 81 products of four entries of a rotation's column are only 15 different ones. The first
    matrix adds up the factors that belong to each.
    """
    vectors = (np.indices([2 * steps + 1] * 3).reshape(3, -1).T - steps) * reach / steps
    vectors = vectors[np.linalg.norm(vectors, axis=1) <= reach * 1.001]
    skew = np.cross(np.eye(3), vectors[:, None])
    half_turns = np.linalg.norm(vectors, axis=1)[:, None, None] / np.pi
    turns = np.eye(3) + np.sinc(half_turns) * skew + np.sinc(half_turns / 2) ** 2 / 2 * skew @ skew  # Rodrigues
    products, places = np.unique(np.sort(np.indices([3] * 4).reshape(4, -1).T), axis=0, return_inverse=True)
    weights = turns[:, products].prod(axis=2).sum(axis=2)
    return turns, np.eye(len(products))[places.ravel()], np.ascontiguousarray(weights.T)
