"""The model's own refocusing policy as a defense."""

import torch
from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks.victim import Defense


class OwnPolicy(Defense):
    """Answers as `focuskit predict` does. The gradient is that of one pass on the points that it keeps."""

    def __init__(self, inner: Defense) -> None:
        super().__init__(inner)
        if not inner.bare:
            raise FocuskitError("policy runs the model itself, so filters must come before it")

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        logits, kept = self._answer(points.detach(), full_mask(points, mask))
        if not points.requires_grad:
            return logits
        stand_in = self.inner(points, kept)
        return logits + (stand_in - stand_in.detach())

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        return self._answer(points, mask)[1]

    @torch.no_grad()
    def _answer(self, points: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        refocuser = self.plain.refocuser
        return refocuser.policy(refocuser, points, refocuser.read(points, mask))
