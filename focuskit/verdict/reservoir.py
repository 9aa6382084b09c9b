"""A uniform sample of a stream of rows, within a bound on memory."""

import torch
from torch import Tensor

_MOST_VALUES = 2**23  # 32 MB
_MOST_ELEMENTS = 16384
_MOST_SAMPLES = 2048


class Reservoir:
    """Gives every row a random key and keeps those with the lowest, each with the number of its sample."""

    def __init__(self) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self._parts: list[tuple[Tensor, Tensor, Tensor]] = []
        self._held, self._capacity, self._highest_key = 0, 0, 1.0

    def add(self, rows: Tensor, mask: Tensor, numbers: Tensor) -> None:
        """Offer the rows `(B, C)` or `(B, N, C)` of samples with this mask `(B, N)` and these numbers `(B,)`."""
        self._capacity = min(_MOST_SAMPLES if rows.ndim == 2 else _MOST_ELEMENTS, _MOST_VALUES // rows.shape[-1])
        if rows.ndim == 2:
            rows, mask = rows[:, None], mask.any(dim=1, keepdim=True)
        samples, places = mask.cpu().nonzero(as_tuple=True)
        keys = torch.rand(len(samples), generator=self._generator, dtype=torch.float64)
        taken = keys.topk(min(int((keys < self._highest_key).sum()), self._capacity), largest=False).indices
        if len(taken):
            self._parts.append((keys[taken], rows[samples[taken], places[taken]].cpu(), numbers[samples[taken]]))
            self._held += len(taken)
        if self._held > 1.5 * self._capacity:
            self._shrink()

    def contents(self) -> tuple[Tensor, Tensor] | None:
        """The rows `(R, C)` in random order and their samples' numbers `(R,)`, or None if none was offered."""
        if not self._parts:
            return None
        self._shrink()
        return self._parts[0][1:]

    def _shrink(self) -> None:
        keys, rows, numbers = map(torch.cat, zip(*self._parts, strict=True))
        kept = keys.argsort()[: self._capacity]
        self._parts, self._held = [(keys[kept], rows[kept], numbers[kept])], len(kept)
        if len(kept) == self._capacity:
            self._highest_key = float(keys[kept[-1]])
