"""The samples that a report shows."""

from torch import Tensor

from focuskit.model import Model
from focuskit.view import View


def view_of(
    model: Model, elements: Tensor, mask: Tensor, influence: Tensor, kept: Tensor, damaged: Tensor | None = None
) -> View:
    """One sample `(N, ...)` in its modality's view; the other tensors are `(N,)`."""
    mask = mask.cpu()
    scores, flags = influence.detach().cpu().float()[mask], kept.cpu()[mask]
    scene = model.modality.view(elements.detach().cpu(), mask, model)
    return View.of(scene, scores, flags, None if damaged is None else damaged.cpu()[mask])
