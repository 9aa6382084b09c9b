"""What a module's output means, and the arithmetic that depends on it."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.support.errors import FocuskitError

Scale = Literal["logits", "probabilities", "log-probabilities"]
MULTI_LABEL = "multi_label_classification"


def problem_types(module: nn.Module) -> set[str | None]:
    """What the config of a transformers model says that it is for, if the module is or holds such a model."""
    configs = (getattr(part, "config", None) for part in (module, *module.children()))
    return {getattr(config, "problem_type", None) for config in configs}


@dataclass(frozen=True)
class Output:
    """One class for each sample. The core's logits are `(B, classes)`.

    Attributes:
        scale: what the module itself gives. The core always works on logits.
        single: the module gives one number for two classes. The core's logits are then 0 and that number.
        per_element: there is an answer for every element, and the core's logits are `(B, N, classes)`.
        multi_label: each class is a question of its own.
    """

    scale: Scale = "logits"
    single: bool = False
    per_element: bool = False
    multi_label: bool = False

    def describe(self) -> str:
        """The kind of output in plain words."""
        unit = "element" if self.per_element else "sample"
        if self.single:
            one = {"logits": "logit", "probabilities": "probability", "log-probabilities": "log-probability"}
            return f"one {one[self.scale]} for each {unit}"
        if self.multi_label:
            return f"{self.scale} of several labels for each {unit}"
        return f"{self.scale} of one class for each {unit}"

    def to_logits(self, values: Tensor) -> Tensor:
        """The module's own values `(..., classes)` as the core's logits, in at least float32."""
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        if self.scale == "probabilities":
            if not torch.compiler.is_compiling() and ((values < 0) | (values > 1)).any():
                raise FocuskitError("the model's output was taken for probabilities, but is not; pass output='logits'")
            precision = torch.finfo(values.dtype)
            values = values.clamp(min=precision.tiny)
            values = values.clamp(max=1 - precision.eps).logit() if self.single or self.multi_label else values.log()
        return torch.cat([torch.zeros_like(values), values], dim=-1) if self.single else values

    def from_logits(self, logits: Tensor) -> Tensor:
        """The core's logits on the module's own scale, `(..., classes)` or `(..., 1)`."""
        if self.single:
            logits = logits[..., 1:] - logits[..., :1]
        if self.scale == "probabilities":
            return logits.sigmoid() if self.single or self.multi_label else logits.softmax(dim=-1)
        return logits.log_softmax(dim=-1) if self.scale == "log-probabilities" else logits

    def probabilities(self, logits: Tensor) -> Tensor:
        """Each class's probability, in the shape of the logits."""
        return logits.sigmoid() if self.multi_label else logits.softmax(dim=-1)

    def labels(self, logits: Tensor) -> Tensor:
        """The answers: classes `(B,)` or `(B, N)`, or for several labels booleans `(B, classes)`."""
        return logits > 0 if self.multi_label else logits.argmax(dim=-1)

    def confidence(self, logits: Tensor, mask: Tensor | None = None) -> Tensor:
        """The probability `(B,)` of the answer: that of the least sure label, or the mean over the elements."""
        sure = logits.abs().sigmoid().amin(dim=-1) if self.multi_label else logits.softmax(dim=-1).amax(dim=-1)
        return self.over_elements(sure, mask)

    def agreement(self, logits: Tensor, labels: Tensor, mask: Tensor | None = None) -> Tensor:
        """The share `(B,)` of each sample's answers that equal `labels`. A negative label is left out."""
        answers, labels = self.labels(logits), labels.to(logits.device)
        if labels.shape != answers.shape:
            raise FocuskitError(f"the labels have shape {tuple(labels.shape)}, expected {tuple(answers.shape)}")
        right = (answers == labels).float()
        if self.multi_label:
            return self.over_elements(right.mean(dim=-1), mask)
        if not self.per_element:
            return right
        return self.over_elements(right, labels >= 0 if mask is None else mask & (labels >= 0))

    def mean(self, first: Tensor, second: Tensor) -> Tensor:
        """The logits of the mean of two answers' probabilities, at the mean level of the two."""
        if self.multi_label:
            yes = torch.logaddexp(functional.logsigmoid(first), functional.logsigmoid(second))
            return yes - torch.logaddexp(functional.logsigmoid(-first), functional.logsigmoid(-second))
        level = (first.logsumexp(dim=-1, keepdim=True) + second.logsumexp(dim=-1, keepdim=True)) / 2
        return torch.logaddexp(first.log_softmax(dim=-1), second.log_softmax(dim=-1)) - math.log(2) + level

    def target(self, logits: Tensor, answers: Tensor, mask: Tensor) -> Tensor:
        """The score `(B,)` of the `answers` from `labels`, which gradients are taken of."""
        if self.multi_label:
            score = logits.where(answers, -logits).sum(dim=-1)
        elif self.single:
            score = logits[..., 1].where(answers.bool(), -logits[..., 1])
        else:
            score = logits.gather(-1, answers[..., None])[..., 0]
        return self.over_elements(score, mask)

    def over_elements(self, values: Tensor, mask: Tensor | None) -> Tensor:
        """One value `(B,)` for each sample: the mean over its valid elements, if there is a value for each."""
        if not self.per_element:
            return values
        if mask is None:
            return values.mean(dim=1)
        return values.masked_fill(~mask, 0).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
