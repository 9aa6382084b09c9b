"""Between a module's own output and the core's logits."""

from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.network.forms.base import Form, nearest_kept
from focuskit.network.output import Output
from focuskit.network.rows import Rows, nearest
from focuskit.network.runner import OUTPUT, Pass
from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class Answer:
    """What a module gives, and in which shape.

    Attributes:
        width: the number of values for one sample or element.
        shape: of the module's output, with -1 for the samples. With `rows`, that of one element's values.
        rows: where the elements are in an answer for each of them.
        lone: the shape for one sample, if the module takes no batches.
        packed: an answer for each element has no rows for padding.
    """

    output: Output
    width: int
    shape: tuple[int, ...]
    rows: Rows | None = None
    lone: tuple[int, ...] | None = None
    packed: bool = False

    @property
    def classes(self) -> int:
        """The number of the core's logits."""
        return 2 if self.output.single else self.width

    def logits(self, run: Pass, form: Form) -> Tensor:
        """`(B, classes)`, or `(B, N, classes)` in which a dropped element has the answer of the nearest kept one."""
        given = run.seen[OUTPUT]
        if self.rows is None:
            if given.numel() != len(run.mask) * self.width:
                raise FocuskitError(f"the model gave shape {tuple(given.shape)}, not {self.width} values a sample")
            return self.output.to_logits(given.reshape(len(run.mask), self.width))
        values = self.rows.read(run)
        if not run.mask.all():
            values = values.take_along_dim(_stand_ins(run.elements, run.mask, form)[..., None], dim=1)
        return self.output.to_logits(values)

    def restore(self, logits: Tensor, mask: Tensor) -> Tensor:
        """The core's logits in the shape and on the scale of the module's own output."""
        values = self.output.from_logits(logits)
        if self.rows is None:
            return values.reshape(self.lone if self.lone is not None and len(values) == 1 else self.shape)
        if self.rows.batch_axis is None:
            values = values[mask] if self.packed else values.flatten(0, 1)
            return values.reshape(len(values), *self.shape).movedim(0, self.rows.axes[0])
        return values.reshape(*mask.shape, *self.shape).movedim((0, 1), (self.rows.batch_axis, self.rows.axes[0]))


def _stand_ins(elements: Tensor, mask: Tensor, form: Form) -> Tensor:
    """For each element `(B, N)`, itself if it is kept, or else the nearest kept one in space, order or value."""
    positions = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
    if form.kind in ("sequence", "tokens"):
        before, after = nearest_kept(mask)
        return before.where((positions - before).abs() <= (after - positions).abs(), after)
    values = elements[..., : 3 if form.kind == "points" else form.width].reshape(*mask.shape, -1)
    chosen = positions.clone()
    for at in (~mask).any(dim=1).nonzero()[:, 0]:
        kept = positions[at][mask[at]]
        chosen[at, ~mask[at]] = kept[nearest(values[at][~mask[at]][None], values[at][kept][None])[0]]
    return chosen
