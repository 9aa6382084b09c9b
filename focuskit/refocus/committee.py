"""Several networks of one architecture that are trained and stored as one module."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn


class Committee(nn.Module):
    """Separately weighted members, for an ensemble policy to choose from by name.

    In training, a batch is one equal block for each member, in their order. Otherwise the module
    is its first member, which gives the plain answer and the influence.
    """

    def __init__(self, names: Sequence[str], build: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleDict({name: build() for name in names})
        self.min_elements = getattr(self.first, "min_elements", 1)

    @property
    def first(self) -> nn.Module:
        """The member that answers alone."""
        return next(iter(self.members.values()))

    def forward(self, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        if not self.training:
            return self.first(elements, mask)
        blocks = elements.unflatten(0, (len(self.members), -1))
        masks = [None] * len(blocks) if mask is None else mask.chunk(len(blocks))
        return torch.cat([member(*block) for member, *block in zip(self.members.values(), blocks, masks, strict=True)])

    def logits_and_features(self, elements: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Those of the first member."""
        return self.first.logits_and_features(elements, mask)  # type: ignore[operator]
