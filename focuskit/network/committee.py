"""Several networks of one architecture that are trained and stored as one module."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from focuskit.data.batch import full_mask
from focuskit.network.adapter import Network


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
        return self.member_logits(elements, mask).mean(dim=1)

    def member_logits(self, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        """Each block through its member, `(B, voters, classes)`, as a member may itself be a vote."""
        blocks = (part.unflatten(0, (len(self.members), -1)) for part in (elements, full_mask(elements, mask)))
        pairs = zip(self.members.values(), *blocks, strict=True)
        return torch.cat([Network(member).member_logits(block, valid) for member, block, valid in pairs])

    def logits_and_features(self, elements: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Those of the first member."""
        return self.first.logits_and_features(elements, mask)  # type: ignore[operator]
