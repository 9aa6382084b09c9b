"""Choosing which elements stay."""

import torch
from torch import Tensor


def keep_least(scores: Tensor, tiebreak: Tensor, mask: Tensor, count: Tensor | int) -> Tensor:
    """The mask `(B, N)` of each sample's `count` valid elements with the lowest scores."""
    order = tiebreak.argsort(dim=1, stable=True)
    order = order.gather(1, scores.masked_fill(~mask, torch.inf).gather(1, order).argsort(dim=1, stable=True))
    places = torch.arange(mask.shape[1], device=mask.device).expand_as(order)
    ranks = torch.empty_like(order).scatter_(1, order, places)
    return mask & (ranks < (count[:, None] if isinstance(count, Tensor) else count))


def adaptive_count(focus: Tensor, sizes: Tensor) -> Tensor:
    """`K = floor((1 - f) N)`. Rounding in `f` does not push a whole `K` down by one."""
    return ((1 - focus.double() + 1e-7) * sizes).floor().long()


def count_for_focus(scores: Tensor, mask: Tensor, limits: Tensor) -> Tensor:
    """The largest `K` whose `K` lowest scores have a focus of at most `limits[K - 1]`; 0 if none has.

    With `T` the sum of those scores, their entropy is `ln T - sum(I ln I) / T`, so running sums
    give the focus for every `K` at once.
    """
    ordered = scores.masked_fill(~mask, torch.inf).sort(dim=1).values.double()
    counts, total = torch.arange(1, mask.shape[1] + 1, device=mask.device), ordered.cumsum(dim=1)
    entropy = total.log() - torch.xlogy(ordered, ordered).cumsum(dim=1) / total
    return (counts * (entropy >= (1 - limits) * counts.double().log())).amax(dim=1)


def random_subset(mask: Tensor, count: Tensor | int, generator: torch.Generator | None = None) -> Tensor:
    """The mask of `count` valid elements, drawn uniformly."""
    noise = torch.rand(mask.shape, generator=generator, device=generator.device if generator else mask.device)
    return keep_least(noise.to(mask.device), torch.zeros_like(mask, dtype=torch.uint8), mask, count)
