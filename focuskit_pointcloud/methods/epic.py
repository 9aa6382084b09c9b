"""EPiC (Levi and Gilboa, 2023): an ensemble over patches, curves and random subsets of a cloud."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.network import Network
from focuskit.network.committee import Committee
from focuskit.refocus.filter import random_subset
from focuskit.refocus.policy import Outcome, Policy
from focuskit.refocus.presets import Fixed
from focuskit.refocus.reader import Reader, Reading
from focuskit.refocus.steps import TrainingBatch, TrainOnShare
from focuskit.refocus.subsets import draw_subsets
from focuskit.support.errors import whole
from focuskit_pointcloud.methods.sampling import curves, patches, shuffled_ties
from focuskit_pointcloud.ops import pack
from focuskit_pointcloud.ops.farthest import farthest_points

MEMBERS = ("patch", "curve", "random")
_LOCAL_POINTS, _RANDOM_POINTS = 512, 128


@dataclass(frozen=True)
class Epic(Policy):
    """The mean logits of a patch, a curve and a random subset for each of `anchors` far-apart points.

    Each kind goes to its own member of a `Committee` as one batch. Any other network takes all three.
    """

    keyword = "epic"

    anchors: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        whole("anchors", self.anchors)
        whole("seed", self.seed, least=0)

    def __call__(self, reader: Reader, elements: Tensor, first: Reading) -> Outcome:
        points, packing = pack(elements, first.mask)
        anchors, least = farthest_points(points, packing, self.anchors), reader.network.min_elements
        local = max(_LOCAL_POINTS, least)
        ranks, present = draw_subsets(first.sizes, self.anchors, max(_RANDOM_POINTS, least), self.seed)
        samples = (
            patches(points, packing, anchors, local),
            curves(points, packing, anchors, np.random.default_rng([self.seed, 1]).random((local, 1, self.anchors))),
            (ranks + packing.offsets[:-1, None, None], present),
        )
        logits, seen = [], torch.zeros_like(packing.source)
        for name, (rows, mask) in zip(MEMBERS, samples, strict=True):
            logits.append(_member(reader, name).classify(points[rows.flatten(0, 1)], mask.flatten(0, 1)))
            seen.index_add_(0, rows.flatten(), mask.flatten().long())
        mean = torch.stack(logits).unflatten(1, (len(elements), -1)).mean(dim=(0, 2))
        return Outcome(mean, packing.unpack(seen[:, None])[..., 0] > 0)


@dataclass(frozen=True)
class EpicRefocus(Policy):
    """EPiC's 12 members, and a pass on the `count` least influential points that counts `weight` times.

    The paper's weight is 4; its authors' code uses 1. `kept` is what that pass saw.
    """

    keyword = "epic-refocus"

    count: int = 600
    weight: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        whole("count", self.count)
        whole("weight", self.weight)

    def __call__(self, reader: Reader, elements: Tensor, first: Reading) -> Outcome:
        ensemble = Epic(seed=self.seed)(reader, elements, first).logits
        # Most points have no influence. Their ties fall at random, as they did when this network was trained.
        first = replace(first, tiebreak=shuffled_ties(elements, first.mask, self.seed))
        refocused, kept, _ = Fixed(self.count)(reader, elements, first)
        return Outcome((12 * ensemble + self.weight * refocused) / (12 + self.weight), kept)


def train_on_samples(batch: TrainingBatch, reader: Reader) -> TrainingBatch:
    """A block of patches, one of curves and one of random subsets, from one random anchor a cloud."""
    points, packing = pack(batch.elements, batch.mask)
    uniform = torch.rand(_LOCAL_POINTS + 1, len(batch.mask), 1, dtype=torch.float64).numpy()
    starts = packing.bounds[:-1, None] + (uniform[-1] * packing.sizes[:, None]).astype(np.int64)
    anchors = torch.from_numpy(starts).to(points.device)
    local = patches(points, packing, anchors, _LOCAL_POINTS), curves(points, packing, anchors, uniform[:-1])
    blocks = [TrainingBatch(points[rows[:, 0]], mask[:, 0], batch.targets) for rows, mask in local]
    return _joined(*blocks, batch._replace(mask=random_subset(batch.mask, _RANDOM_POINTS)))


def train_with_refocusing(batch: TrainingBatch, reader: Reader) -> TrainingBatch:
    """A block for the paper's Algorithm 2, then EPiC's three."""
    return _joined(TrainOnShare()(batch, reader), train_on_samples(batch, reader))


def _joined(*blocks: TrainingBatch) -> TrainingBatch:
    width = max(block.mask.shape[1] for block in blocks)
    return TrainingBatch(
        torch.cat([functional.pad(block.elements, (0, 0, 0, width - block.mask.shape[1])) for block in blocks]),
        torch.cat([functional.pad(block.mask, (0, width - block.mask.shape[1])) for block in blocks]),
        torch.cat([block.targets for block in blocks]),
    )


def _member(reader: Reader, name: str) -> Reader:
    module = reader.network.module
    return Reader(Network(module.members[name]), reader.provider) if isinstance(module, Committee) else reader
