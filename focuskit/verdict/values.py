"""A detector for a model that mixes all of its input at once, as one for the rows of a table does."""

from torch import Tensor
from torch.nn import functional

from focuskit.verdict.detector import Evidence
from focuskit.verdict.detectors import Novelty
from focuskit.verdict.region import narrowed


class Values(Novelty):
    """The novelty of the input's own values, each in its place. It suits inputs of one size."""

    kind = "values"
    reason = "unusual values: no clean sample has values like these"

    def rows(self, evidence: Evidence) -> Tensor:
        values = narrowed(evidence.elements.flatten(1))
        return functional.pad(values, (0, len(self.state["mean"]) - values.shape[1])) if self.state else values
