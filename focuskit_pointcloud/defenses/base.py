"""A defense is a module around a model, or around another defense."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import full_mask
from focuskit.data.samples import Samples
from focuskit_pointcloud.attacks.learning import minimise
from focuskit_pointcloud.attacks.victim import Defense


class Filter(Defense):
    """A defense that passes on some of the points."""

    def select(self, points: Tensor, mask: Tensor) -> Tensor:
        """The mask of the points that stay."""
        raise NotImplementedError

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        with torch.no_grad():
            chosen = self.select(points.detach(), full_mask(points, mask))
        return self.inner(points, chosen)

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        return self.inner.kept(points, self.select(points, mask))


class Trained(Defense):
    """A defense that is fitted on clean training clouds. Norm layers keep their statistics."""

    learning_rate = 3e-4

    def loss(self, points: Tensor, labels: Tensor) -> Tensor:
        """What fitting minimises on a batch."""
        return cross_entropy(self(points), labels)

    def trainable(self) -> Iterator[nn.Parameter]:
        """The weights that fitting changes; by default, the model's."""
        return self.plain.parameters()

    def fit(self, samples: Samples, steps: int) -> None:
        """Train for this many batches of 32."""
        weights = [weight.requires_grad_() for weight in self.trainable()]
        minimise(self.loss, weights, samples, steps, self.learning_rate)
        self.requires_grad_(False)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """With the label smoothing that the models are trained with."""
    return functional.cross_entropy(logits, labels, label_smoothing=0.2)
