"""A panel of detectors as JSON and named tensors, which is how a checkpoint holds it."""

from collections.abc import Mapping

import torch
from pydantic import BaseModel, Field
from torch import Tensor

from focuskit.support.errors import FocuskitError
from focuskit.verdict.detector import KINDS
from focuskit.verdict.panel import Panel
from focuskit.verdict.scales import Norms


class StoredDetector(BaseModel):
    """A detector's kind, layer and weight, and the shape of each tensor of its state."""

    kind: str
    layer: str | None = None
    state: dict[str, list[int]] = {}
    weight: float = Field(default=1.0, gt=0, allow_inf_nan=False)


class StoredPanel(BaseModel):
    """What a panel has beside its tensors."""

    detectors: list[StoredDetector] = Field(min_length=1)


def store_panel(panel: Panel) -> tuple[StoredPanel, dict[str, Tensor]]:
    """The description and the tensors. A tensor is in half precision where that loses nothing."""
    tensors = {name: getattr(panel, name) for name in ("element_moments", "class_offsets", "clean")}
    tensors |= panel.norms._asdict()
    described = []
    for at, each in enumerate(panel.detectors):
        shapes = {name: list(tensor.shape) for name, tensor in each.state.items()}
        described.append(StoredDetector(kind=each.kind, layer=each.layer, state=shapes, weight=each.weight))
        tensors |= {f"{at}.{name}": tensor for name, tensor in each.state.items()}
    return StoredPanel(detectors=described), {name: _packed(tensor) for name, tensor in tensors.items()}


def restore_panel(stored: StoredPanel, tensors: Mapping[str, Tensor], source: object) -> Panel:
    """The panel that `store_panel` took apart. `source` names the file in an error."""

    def take(name: str, *shape: int) -> Tensor:
        """The tensor of that name and shape, in which -1 stands for any length but 0."""
        tensor = tensors.get(name)
        if tensor is None or not _fits(tensor, shape) or not tensor.isfinite().all():
            raise FocuskitError(f"{source} is damaged: the detectors' tensor {name} is missing or malformed")
        return tensor.float() if tensor.dtype == torch.float16 else tensor

    detectors = []
    for at, each in enumerate(stored.detectors):
        if each.kind not in KINDS:
            raise FocuskitError(f"{source} uses the detector {each.kind!r}; import the module that defines it first")
        state = {name: take(f"{at}.{name}", *shape) for name, shape in each.state.items()}
        detectors.append(KINDS[each.kind](each.layer, state, each.weight))
    sizes, levels = take("sizes", -1), take("levels", -1)
    norms = Norms(sizes, levels, take("knots", len(sizes), len(detectors), len(levels)))
    moments, offsets = take("element_moments", len(detectors), 2), take("class_offsets", -1, 1 + len(detectors))
    return Panel(detectors, norms, moments, offsets, take("clean", -1))


def _fits(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    lengths = zip(tensor.shape, shape, strict=False)
    return tensor.ndim == len(shape) and all(found > 0 if wanted < 0 else found == wanted for found, wanted in lengths)


def _packed(tensor: Tensor) -> Tensor:
    tensor = tensor.detach().cpu().contiguous().clone()
    return tensor.half() if tensor.dtype == torch.float32 and tensor.half().float().equal(tensor) else tensor
