"""What is attacked: a model, alone or inside defenses."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from focuskit.data.batch import cache_sized, full_mask
from focuskit.refocus.refocuser import Refocuser
from focuskit_pointcloud.data.base import POINTS
from focuskit_pointcloud.models import PointClassifier


class Defense(nn.Module):
    """From points `(B, N, 3)` and an optional mask `(B, N)` to logits.

    Every defense has a gradient for the points. Where it makes a discrete choice, the choice is
    made as at inference and held fixed in the backward pass (BPDA).
    """

    draws_randomly = False

    def __init__(self, inner: "Defense") -> None:
        super().__init__()
        self.inner = inner

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.inner(points, mask)

    @torch.no_grad()
    def predict(self, points: Tensor) -> Tensor:
        """The labels, `(B,)`."""
        return torch.cat([self(points[part]) for part in cache_sized(points)]).argmax(dim=1)

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        """The given points that are left after the leading filters."""
        return self.inner.kept(points, mask)

    def parts(self) -> Iterator["Defense"]:
        """This defense and those inside it, down to the model."""
        yield self
        yield from self.inner.parts()

    @property
    def plain(self) -> "Plain":
        """The model at the core."""
        return self.inner.plain

    @property
    def random(self) -> bool:
        """Whether two calls on one cloud may differ."""
        return any(part.draws_randomly for part in self.parts())

    @property
    def bare(self) -> bool:
        """Whether a call goes straight to the model."""
        return all(type(part).forward is Defense.forward for part in self.parts() if part is not self.plain)

    @property
    def hides_scores(self) -> bool:
        """Whether the output tells the label alone."""
        return False


class Plain(Defense):
    """No defense: a model, with the refocuser that measures its focus.

    Args:
        points: the size of the clouds that the model expects.
    """

    def __init__(self, refocuser: Refocuser, points: int = POINTS) -> None:
        nn.Module.__init__(self)
        self.refocuser, self.module, self.points = refocuser, refocuser.network.module, points
        self.min_elements = refocuser.network.min_elements

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        if isinstance(self.module, PointClassifier):  # spares a GPU the wait for `mask.all()`
            return self.module(points, mask)
        return self.refocuser.network.logits(points, full_mask(points, mask))

    def logits_and_features(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`(B, classes)` and `(B, N, C)`."""
        return self.refocuser.network.logits_and_features(points, full_mask(points, mask))

    @torch.no_grad()
    def example(self) -> tuple[Tensor, Tensor]:
        """`logits_and_features` of one cloud, for layers to take their widths from."""
        return self.logits_and_features(torch.rand(1, self.points, 3, device=self.refocuser.network.device))

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        return mask

    def parts(self) -> Iterator[Defense]:
        yield self

    @property
    def plain(self) -> "Plain":
        return self
