"""The interface of detectors: from what one pass showed to a score for each sample."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from focuskit.network.output import Output

KINDS: dict[str, type["Detector"]] = {}
"""Every detector class that has been defined, by its `kind`. A checkpoint can name no other."""


class Evidence(NamedTuple):
    """One pass over a few samples.

    Attributes:
        elements: `(B, N, ...)`, with their `mask` and `influence`, both `(B, N)`.
        logits: the model's, as `Network.logits` gives them. `output` says what they mean.
        focus: `(B,)`.
        features: `(B, N, C)` for each layer that was asked for. They mean nothing at padding.
        padded: false promises that the mask is all true, which saves a detector the work of masking.
    """

    elements: Tensor
    mask: Tensor
    logits: Tensor
    influence: Tensor
    focus: Tensor
    features: Mapping[str, Tensor]
    output: Output = Output()
    padded: bool = True

    def select(self, chosen: Tensor) -> "Evidence":
        """Give the evidence on some of the samples."""
        tensors = (each[chosen] for each in (self.elements, self.mask, self.logits, self.influence, self.focus))
        features = {name: each[chosen] for name, each in self.features.items()}
        return Evidence(*tensors, features, self.output, self.padded)  # type: ignore[call-arg, arg-type]


class Score(NamedTuple):
    """How odd each sample `(B,)` is and, if the detector can tell, each element `(B, N)`.

    Higher is odder. Calibration sets the thresholds, so any scale will do on which differences
    below 0.001 mean nothing. The logarithm of a distance suits it well.
    """

    samples: Tensor
    elements: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Detector(ABC):
    """Scores samples, and knows nothing of thresholds.

    A detector that has to learn what is normal overrides `rows` and `fit`. A checkpoint stores its
    `kind`, `layer`, `state` and `weight`, so a subclass adds no other field.

    Attributes:
        kind: a short name of its own.
        reason: what is said of a sample that it finds odd.
        trusts_logits: it takes the calibration samples' logits as typical, so it is left out if the
            model's head was fitted on them.
        layer: the layer whose features it reads, if any.
        state: what `fit` learnt.
        weight: in the joint score, it counts as this many detectors that agree.
    """

    kind: ClassVar[str]
    reason: ClassVar[str]
    trusts_logits: ClassVar[bool] = False

    layer: str | None = None
    state: Mapping[str, Tensor] = field(default_factory=dict, repr=False)
    weight: float = 1.0

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def name(self) -> str:
        """The kind, and the layer if there is one."""
        return self.kind if self.layer is None else f"{self.kind} at {self.layer}"

    def rows(self, evidence: Evidence) -> Tensor | None:
        """Give the vectors to learn from: `(B, C)` with one for each sample, or `(B, N, C)` for each element."""
        return None

    def fit(self, rows: Tensor, size: float) -> Self:
        """Give a copy that has learnt from clean `rows` `(R, C)`. A sample has `size` elements on average."""
        return self

    @abstractmethod
    def score(self, evidence: Evidence) -> Score:
        """Give the scores of a few samples. A sample's score must not depend on the other samples."""

    def to(self, device: torch.device) -> Self:
        """Give a copy with its state on that device."""
        return replace(self, state={name: tensor.to(device) for name, tensor in self.state.items()})
