"""Refocusing in feature space (the paper's Table 4): one pass that pools only the least influential points."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import cache_sized
from focuskit.influence.argmax import argmax_votes
from focuskit.network.committee import Committee
from focuskit.refocus.filter import keep_least
from focuskit.refocus.policy import Outcome, Policy
from focuskit.refocus.reader import Reader, Reading
from focuskit.refocus.steps import TrainingBatch
from focuskit.support.errors import FocuskitError, whole
from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.ops.padding import block_rows, leading, to_blocks


class FeatureFiltered(nn.Module):
    """The network with only the `count` points of the lowest argmax count in its pooling."""

    def __init__(self, network: nn.Module, count: int = 600) -> None:
        super().__init__()
        whole("count", count)
        if not isinstance(network, PointClassifier):
            raise FocuskitError(
                "feature-space refocusing needs one of focuskit's architectures, whose pooling it knows"
            )
        self.network, self.count = network, count
        self.min_elements = getattr(network, "min_elements", 1)

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.logits_and_kept(points, mask)[0]

    def member_logits(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        """`(B, voters, classes)`, so that a head that is a vote trains as it does without the filter."""
        pooled, head = self._pooled(points, mask)[0], self.network.head
        return head.each(pooled) if hasattr(head, "each") else head(pooled)[:, None]  # type: ignore[operator]

    def logits_and_kept(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the mask `(B, N)` of the points that were pooled."""
        pooled, kept, _ = self._pooled(points, mask)
        return self.network.head(pooled), kept

    def logits_and_features(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the features of all points."""
        pooled, _, features = self._pooled(points, mask, features=True)
        return self.network.head(pooled), features

    def _pooled(self, points: Tensor, mask: Tensor | None, features: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        rows, packing = self.network._encode(points, mask)
        active = functional.leaky_relu(rows, self.network.slope)
        places, valid = block_rows(packing)
        with torch.no_grad():
            least = keep_least(*argmax_votes(to_blocks(active, packing), valid), valid, self.count)
        chosen, fewer = leading(places.gather(1, (~least).argsort(dim=1, stable=True)[:, : self.count]), packing)
        kept = fewer.unpack(torch.ones_like(chosen, dtype=torch.bool)[:, None])[..., 0]
        return self.network._pool(rows[chosen], fewer), kept, packing.unpack(active) if features else active


@dataclass(frozen=True)
class FeatureSpace(Policy):
    """The answer of `FeatureFiltered`, for a network that was not built with the filter."""

    keyword, action = "feature-space", "dropped"

    count: int = 600

    def __post_init__(self) -> None:
        whole("count", self.count)

    def __call__(self, reader: Reader, elements: Tensor, first: Reading) -> Outcome:
        module = reader.network.module
        module = module.first if isinstance(module, Committee) else module
        filtered = FeatureFiltered(module.network if isinstance(module, FeatureFiltered) else module, self.count)
        with reader.network.running():
            parts = [filtered.logits_and_kept(elements[part], first.mask[part]) for part in cache_sized(elements)]
        logits, kept = map(torch.cat, zip(*parts, strict=True))
        return Outcome(logits, kept)


@dataclass(frozen=True)
class TrainFiltered:
    """The training step that asks for a `FeatureFiltered` network. The batch stays as it is."""

    count: int = 600

    def __call__(self, batch: TrainingBatch, reader: Reader) -> TrainingBatch:
        if not isinstance(reader.network.module, FeatureFiltered):
            raise FocuskitError("the step refocus-features trains a FeatureFiltered network")
        return batch
