"""What to do after the first pass. A policy gives the final logits and the elements behind them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from focuskit.refocus.filter import adaptive_count
from focuskit.refocus.gated import Gated
from focuskit.refocus.policy import Policy
from focuskit.refocus.trim import Trim
from focuskit.support import registry
from focuskit.support.errors import whole

if TYPE_CHECKING:
    from focuskit.refocus.refocuser import Reading, Refocuser


class KeepAll(Policy):
    """No refocusing: the first answer stands."""

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        return first.logits, first.mask


class Adaptive(Policy):
    """The paper's Algorithm 1: a second pass on the `floor((1 - f) N)` least influential."""

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        kept = refocuser.keep(first, adaptive_count(first.focus, first.sizes))
        return refocuser.classify(elements, kept), kept


@dataclass(frozen=True)
class Fixed(Policy):
    """A second pass on the `count` least influential elements."""

    count: int = 600

    def __post_init__(self) -> None:
        whole("a fixed K", self.count)

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        kept = refocuser.keep(first, self.count)
        return refocuser.classify(elements, kept), kept


class Auto(Policy):
    """`Gated` once there is a profile, since filtering everything harms most networks; until then `Adaptive`."""

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        return (Adaptive() if refocuser.profile is None else Gated())(refocuser, elements, first)


POLICIES: dict[str, Callable[..., Policy]] = {
    "auto": Auto,
    "none": KeepAll,
    "adaptive": Adaptive,
    "fixed": Fixed,
    "gated": Gated,
    "trim": Trim,
}


def policy(spec: str, more: Mapping[str, Callable[..., Policy]] | None = None) -> Policy:
    """The policy that `adaptive` or `fixed:600` names, in the core or among `more`."""
    return registry.build("policy", spec, {**POLICIES, **(more or {})})
