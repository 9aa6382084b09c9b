"""Batches of elements `(B, N, ...)` with a `(B, N)` validity mask."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from focuskit.support.errors import FocuskitError

_CPU_ELEMENTS = 4096
_GPU_ELEMENTS = 2**18


def usable(device: torch.device) -> torch.device:
    """The device, unless it lacks the float64 that focus is computed in."""
    if device.type == "mps":
        raise FocuskitError("device 'mps' has no float64, which focuskit needs; use the CPU")
    return device


def pad(samples: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Join samples `(N_i, ...)` of any sizes into a batch `(B, N, ...)` and the mask `(B, N)` of its real elements."""
    if not len(samples):
        raise FocuskitError("there are no samples to pad")
    elements = pad_sequence([torch.as_tensor(sample) for sample in samples], batch_first=True)
    sizes = torch.tensor([len(sample) for sample in samples], device=elements.device)
    return elements, torch.arange(elements.shape[1], device=elements.device) < sizes[:, None]


def full_mask(elements: Tensor, mask: Tensor | None) -> Tensor:
    """The mask as booleans, all true if there is none."""
    if mask is None:
        return torch.ones(elements.shape[:2], dtype=torch.bool, device=elements.device)
    if mask.shape != elements.shape[:2]:
        raise FocuskitError(f"the mask has shape {tuple(mask.shape)}, expected {tuple(elements.shape[:2])}")
    return mask.to(elements.device, torch.bool)


def along(mask: Tensor, elements: Tensor) -> Tensor:
    """A `(B, N)` tensor shaped to broadcast over the elements' trailing axes."""
    return mask.reshape(*mask.shape, *[1] * (elements.ndim - 2))


def checked(elements: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The batch with its padding zeroed, once every sample is known to be finite and not empty."""
    if elements.ndim < 2 or not len(elements):
        raise FocuskitError(f"expected a batch of shape (B, N, ...), got {tuple(elements.shape)}")
    usable(elements.device)
    mask = full_mask(elements, mask)
    elements = elements.flatten(0, 1).index_fill(0, (~mask).flatten().nonzero()[:, 0], 0).view(elements.shape)
    if mask.any(dim=1).all() and (not elements.is_floating_point() or elements.sum().isfinite()):
        return elements, mask  # one sum is far quicker than a test of each value, but it may overflow
    for faulty, cause in (
        (~mask.any(dim=1), "has no elements"),
        (~elements.isfinite().flatten(1).all(dim=1), "holds NaN or infinite values"),
    ):
        if faulty.any():
            raise FocuskitError(f"sample {int(faulty.nonzero()[0])} {cause}")
    return elements, mask


def close_up(elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The valid elements moved to the front in their order, with as little padding as possible."""
    order = (~mask).argsort(dim=1, stable=True)[:, : int(mask.sum(dim=1).max())]
    return elements.take_along_dim(along(order, elements), dim=1), mask.gather(1, order)


def cache_sized(elements: Tensor, on_cpu: int | None = None) -> list[slice]:
    """Parts of the batch that each hold up to `elements_at_once`, or else one sample."""
    step = max(1, elements_at_once(elements, on_cpu) // elements.shape[1])
    return [slice(at, at + step) for at in range(0, len(elements), step)]


def elements_at_once(batch: Tensor, on_cpu: int | None = None) -> int:
    """The number of elements whose activations stay in a CPU's cache, or within a GPU's memory.

    `on_cpu` is that number for a network that knows how many fit.
    """
    return (on_cpu or _CPU_ELEMENTS) if batch.is_cpu else _GPU_ELEMENTS
