"""A pass over a batch, part by part, with each part's results put back in the batch's order."""

from collections.abc import Callable, Collection, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import elements_at_once
from focuskit.kernels.chunks import in_parts
from focuskit.network.direct import speaks_core

Results = dict[str, Tensor]


def over_batch(
    work: Callable[[Tensor, Tensor], Results],
    elements: Tensor,
    mask: Tensor,
    module: nn.Module,
    per_element: Collection[str] = (),
    reentrant: bool = True,
) -> Results:
    """The named tensors that `work` gives for the elements and mask of a few samples, for all samples.

    If the module gives its own features and has `any_length = True`, samples of like length go together,
    without the padding behind them.

    Args:
        per_element: the names of the results that are `(B, N)`. They are 0 where padding was cut off.
        reentrant: whether several threads may be in `work`, if the module allows it too.
    """

    def run(elements: Tensor, mask: Tensor) -> list[Results]:
        return in_parts(lambda part: work(elements[part], mask[part]), elements, module if reentrant else None)

    any_length = speaks_core(module) and getattr(module, "any_length", False)
    if not any_length or torch.compiler.is_compiling() or mask.all():
        return _joined(run(elements, mask))
    groups, parts = list(_of_like_length(mask, module)), []
    for rows, length in groups:
        for part in run(elements[:, :length].index_select(0, rows), mask[rows, :length]):
            cut = mask.shape[1] - length
            parts.append(part | {name: functional.pad(part[name], (0, cut)) for name in per_element if name in part})
    order = torch.cat([rows for rows, _ in groups]).argsort()
    return {name: tensor[order] for name, tensor in _joined(parts).items()}


def _of_like_length(mask: Tensor, module: nn.Module) -> Iterator[tuple[Tensor, int]]:
    """The numbers of the samples that fill a part, from the longest down, and where the last of their elements ends."""
    places = torch.arange(1, mask.shape[1] + 1, device=mask.device)
    ends, rows = (places * mask).amax(dim=1).sort(descending=True, stable=True)
    most = elements_at_once(mask, getattr(module, "elements_at_once", None))
    while len(rows):
        length = int(ends[0])
        count = max(1, most // length)
        yield rows[:count], length
        ends, rows = ends[count:], rows[count:]


def _joined(parts: list[Results]) -> Results:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
