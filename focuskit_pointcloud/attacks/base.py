"""The base class of attacks. It holds each one to its budget and judges the outcome."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.ops.dense import take

Count = Annotated[int, Field(ge=1)]
Size = Annotated[float, Field(ge=0)]
DRAWS = 10
_RANDOM_CONFIDENCE = 2.0


class Crafted(NamedTuple):
    """What an attack proposes: the clouds `points[origin] + offsets`.

    Attributes:
        origin: `(B, M)`, for attacks that add or drop points.
        queries: `(B,)`, for attacks that query the victim, with the `prediction` they last saw.
    """

    offsets: Tensor
    origin: Tensor | None = None
    queries: Tensor | None = None
    prediction: Tensor | None = None


@dataclass(frozen=True)
class Outcome:
    """Adversarial `points` `(B, M, 3)`, each `offsets` away from a clean point; the rest is `(B,)`."""

    points: Tensor
    offsets: Tensor
    prediction: Tensor
    success: Tensor
    queries: Tensor | None


class Attack(BaseModel):
    """An attack's settings are its fields, and its idea is `craft`.

    Attributes:
        epsilon: how far any `norm` may move: one coordinate, or one point.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    norm: ClassVar[Literal["coordinate", "point"]] = "coordinate"
    can_target: ClassVar[bool] = True

    epsilon: Size = 0.5

    @abstractmethod
    def craft(self, task: Task) -> Crafted:
        """Search for adversarial clouds."""

    @property
    def size_change(self) -> int:
        """The most points that may be added, or if negative, dropped."""
        return 0

    def clip(self, offsets: Tensor) -> Tensor:
        """The nearest offsets within the budget."""
        if self.norm == "coordinate":
            return offsets.clamp(-self.epsilon, self.epsilon)
        return offsets * (self.epsilon / offsets.norm(dim=2, keepdim=True).clamp(min=1e-20)).clamp(max=1)

    def adapted(self, victim: Defense) -> Self:
        """The settings for an attacker who knows the defense."""
        return self

    def __call__(
        self,
        victim: Defense,
        points: Tensor,
        labels: Tensor,
        targets: Tensor | None = None,
        *,
        surrogate: Defense | None = None,
        draws: int = DRAWS,
    ) -> Outcome:
        """Attack clouds `(B, N, 3)`. Gradients are the victim's own unless there is a `surrogate`."""
        if points.ndim != 3 or points.shape[2] != 3 or labels.shape != points.shape[:1] or not points.numel():
            shapes = f"{tuple(points.shape)} and {tuple(labels.shape)}"
            raise FocuskitError(f"expected points (B, N, 3) and labels (B,), got {shapes}")
        if targets is not None and not self.can_target:
            raise FocuskitError(f"{self.name} has no targeted form")
        task = Task(points.detach(), labels, targets, victim, surrogate or victim, draws)
        with torch.enable_grad():
            offsets, origin, queries, prediction = (self if surrogate else self.adapted(victim)).craft(task)
        sources = task.points if origin is None else take(task.points, origin)
        change = sources.shape[1] - points.shape[1]
        if not min(self.size_change, 0) <= change <= max(self.size_change, 0):
            raise FocuskitError(f"{self.name} changed the number of points by {change}, beyond its budget")
        offsets = self.clip(offsets.detach().nan_to_num())
        adversarial = sources + offsets
        if prediction is None:
            prediction = victim.predict(adversarial)
        return Outcome(adversarial, offsets, prediction, task.succeeded(prediction), queries)


class Iterative(Attack):
    """An attack of `steps` gradient steps."""

    steps: Count = 100
    step_size: Size = 0.02

    def shortened(self, steps: int) -> Self:
        """At most this many steps, made longer so that they can go as far."""
        steps = min(steps, self.steps)
        return self.model_copy(update={"steps": steps, "step_size": self.step_size * self.steps / steps})


class Hinged(Iterative):
    """An attack that stops pushing once the margin is `confidence` beyond the boundary."""

    confidence: Size = 0.0

    @property
    def goal(self) -> float:
        """The margin to reach. It is never quite zero, so that rounding cannot undo a success."""
        return -max(self.confidence, 1e-3)

    def hinge(self, margins: Tensor) -> Tensor:
        """`max(margin + confidence, 0)`, averaged over the draws of `(draws, B)`."""
        return (margins - self.goal).relu().mean(dim=0)

    def adapted(self, victim: Defense) -> Self:
        # A cloud on the boundary falls back across it with the next random draw.
        return (
            self.model_copy(update={"confidence": max(self.confidence, _RANDOM_CONFIDENCE)}) if victim.random else self
        )


class NoAttack(Attack):
    """Leaves the clouds as they are, to score saved adversarial clouds or a defense's clean accuracy."""

    name = "none"

    def craft(self, task: Task) -> Crafted:
        return Crafted(torch.zeros_like(task.points))
