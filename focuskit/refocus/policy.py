"""The interface of refocusing policies."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from torch import Tensor

if TYPE_CHECKING:
    from focuskit.refocus.refocuser import Reading, Refocuser


class Policy(ABC):
    """Turns a first reading into an answer."""

    @abstractmethod
    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        """Logits `(B, classes)` and the kept mask `(B, N)`."""
