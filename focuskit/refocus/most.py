"""A fixed K in training, and the opposite of refocusing for comparison (the paper's Table 1)."""

from dataclasses import dataclass

from torch import Tensor

from focuskit.refocus.filter import keep_least
from focuskit.refocus.policy import Policy
from focuskit.refocus.refocuser import Reading, Refocuser
from focuskit.refocus.steps import TrainingBatch
from focuskit.support.errors import whole


@dataclass(frozen=True)
class Most(Policy):
    """A second pass on the `count` most influential elements."""

    count: int = 600

    def __post_init__(self) -> None:
        whole("count", self.count)

    def __call__(self, refocuser: Refocuser, elements: Tensor, first: Reading) -> tuple[Tensor, Tensor]:
        count = max(self.count, refocuser.network.min_elements)
        kept = keep_least(-first.influence, -first.tiebreak, first.mask, count)
        return refocuser.classify(elements, kept), kept


@dataclass(frozen=True)
class TrainOnLeast:
    """The training step for the policy `fixed`."""

    count: int = 600
    sign = 1

    def __post_init__(self) -> None:
        whole("count", self.count)

    def __call__(self, batch: TrainingBatch, refocuser: Refocuser) -> TrainingBatch:
        scores, tiebreak, _ = refocuser.provider(refocuser.network, batch.elements, batch.mask)
        count = max(self.count, refocuser.network.min_elements)
        return batch._replace(mask=keep_least(self.sign * scores, self.sign * tiebreak, batch.mask, count))


class TrainOnMost(TrainOnLeast):
    """The training step for the policy `most`."""

    sign = -1
