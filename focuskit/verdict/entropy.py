"""Entropy and focus of an influence map.

The module is not called `focus`, since importing it would then hide the function of that name.
"""

import torch
from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.support.errors import FocuskitError


def normalised_entropy(influence: Tensor, mask: Tensor | None = None) -> Tensor:
    """`H(p) / ln N` with `p = I / sum I`, over the `N` valid entries of the last axis.

    No influence at all prefers no element, and neither can a single element: both give 1.
    """
    influence = torch.as_tensor(influence)
    if influence.ndim == 1:
        return normalised_entropy(influence[None], mask if mask is None else mask[None])[0]
    if influence.ndim != 2:
        raise FocuskitError(f"expected influence of shape (B, N), got {tuple(influence.shape)}")
    mask = full_mask(influence, mask)
    weights, sizes = influence.masked_fill(~mask, 0).double(), mask.sum(dim=1)
    if not torch.compiler.is_compiling():  # a traced graph cannot raise
        _check(weights, sizes)
    total = weights.sum(dim=1)
    shares = weights / total.masked_fill(total == 0, 1)[:, None]
    entropy = -(shares * shares.masked_fill(shares == 0, 1).log()).sum(dim=1)
    ratio = (entropy / sizes.clamp(min=2).double().log()).masked_fill((total == 0) | (sizes == 1), 1)
    return ratio.clamp(0, 1).to(torch.promote_types(influence.dtype, torch.float32))


def focus(influence: Tensor, mask: Tensor | None = None) -> Tensor:
    """Measure how strongly each sample's influence `(B, N)` is concentrated.

    Let `H` be the entropy of the elements' shares of the influence, and `N` the number of valid elements. Focus is
    `1 - H / ln N`. It is 0 when all valid elements count alike and 1 when one of them holds all the influence.
    """
    return 1 - normalised_entropy(influence, mask)


def _check(weights: Tensor, sizes: Tensor) -> None:
    if not (weights.isfinite() & (weights >= 0) & (sizes > 0)[:, None]).all() or not weights.shape[1]:
        if not weights.isfinite().all():
            raise FocuskitError("the influence holds NaN or infinite values")
        raise FocuskitError("the influence is negative" if (weights < 0).any() else "a sample has no elements")
