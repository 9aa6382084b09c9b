"""Answering with the label alone."""

import torch
from torch import Tensor

from focuskit_pointcloud.attacks.victim import Defense


class LabelOnly(Defense):
    """Gives one-hot scores, so that a query attack has nothing to climb.

    It changes no prediction. Whoever asks for a gradient holds the model, and gets the real scores.
    """

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        logits = self.inner(points, mask)
        return logits if points.requires_grad else torch.zeros_like(logits).scatter_(1, logits.argmax(1, True), 1.0)

    @property
    def hides_scores(self) -> bool:
        return True
