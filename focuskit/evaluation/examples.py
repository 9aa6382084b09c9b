"""The samples that a report shows."""

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from focuskit.modality import Model
from focuskit.view import View


def view_of(
    model: Model, elements: Tensor, mask: Tensor, influence: Tensor, kept: Tensor, damaged: Tensor | None = None
) -> View:
    """One sample `(N, ...)` in its modality's view; the other tensors are `(N,)`."""
    mask = mask.cpu()
    scores, flags = influence.detach().cpu().float()[mask], kept.cpu()[mask]
    scene = model.modality.view(elements.detach().cpu(), mask, model)
    return View.of(scene, scores, flags, None if damaged is None else damaged.cpu()[mask])


def worst_of_each(groups: ArrayLike, merit: ArrayLike) -> np.ndarray:
    """All rows: the least in merit of each group, then the second least of each, and so on.

    Any start of this order thus covers as many groups as it can.
    """
    groups = np.asarray(groups)
    order = np.lexsort((np.asarray(merit), groups))
    rank = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[np.argsort(rank, kind="stable")]
