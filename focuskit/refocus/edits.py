"""The edits that suit any modality. All of them drop elements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.refocus.filter import adaptive_count, count_for_focus, keep_least, random_subset
from focuskit.refocus.policy import Draft, Filter
from focuskit.support.errors import FocuskitError, whole
from focuskit.support.parts import import_name

_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Refocus(Filter):
    """The paper's filter. Of `N` elements with focus `f`, it keeps the `floor((1 - f) N)` least influential.

    Attributes:
        count: keep this many instead.
    """

    keyword = "refocus"

    count: int | None = None

    def __post_init__(self) -> None:
        if self.count is not None:
            whole("the count to keep", self.count)

    def keep(self, draft: Draft) -> Tensor:
        reading = draft.reading
        return draft.reader.keep(reading, self.count or adaptive_count(reading.focus, reading.sizes))


@dataclass(frozen=True)
class KeepMost(Filter):
    """Keeps the `count` most influential elements: the opposite of refocusing, as in the paper's Table 1."""

    keyword, spelt = "most", 1

    count: int = 600

    def __post_init__(self) -> None:
        whole("count", self.count)

    def keep(self, draft: Draft) -> Tensor:
        reading, count = draft.reading, max(self.count, draft.reader.network.min_elements)
        return keep_least(-reading.influence, -reading.tiebreak, reading.mask, count)


@dataclass(frozen=True)
class ToNormal(Filter):
    """Drops the fewest elements that bring focus back to normal, and never more than `Refocus` would."""

    keyword = "to-normal"

    def keep(self, draft: Draft) -> Tensor:
        reading, profile = draft.reading, draft.reader.profile
        if profile is None:
            raise FocuskitError("to-normal has to know what focus is normal; calibrate first")
        normal = profile.moments(np.arange(reading.mask.shape[1]) + 1)[0]
        count = count_for_focus(reading.influence, reading.mask, torch.from_numpy(normal).to(reading.mask.device))
        return draft.reader.keep(reading, count.maximum(adaptive_count(reading.focus, reading.sizes)))


@dataclass(frozen=True)
class DropOutlying(Filter):
    """Drops the elements whose influence is over `deviations` robust standard deviations above their sample's median.

    So a false alarm loses few elements, and a dense measure such as `feature-sum`, whose focus is
    near 0 even when far above normal, still drops the damage.
    """

    keyword = "outlying"

    deviations: float = 2.0

    def __post_init__(self) -> None:
        if not self.deviations > 0:
            raise FocuskitError(f"the deviations to trim at must be above 0, got {self.deviations}")

    def keep(self, draft: Draft) -> Tensor:
        scores = draft.reading.influence.masked_fill(~draft.mask, torch.nan)
        excess = scores - scores.nanmedian(dim=1, keepdim=True).values
        spread = _MAD_TO_SD * excess.abs().nanmedian(dim=1, keepdim=True).values
        return draft.reader.keep(draft.reading, (excess <= self.deviations * spread).sum(dim=1))


@dataclass(frozen=True)
class DropSurprising(Filter):
    """Drops the elements whose surprise is over `deviations` above that of clean ones, but at most half of all.

    Attributes:
        least: this many of the most surprising go in any case. A trigger word is often the oddest of
            its text, though no odder than the words that carry other texts' meaning.
    """

    keyword = "surprising"

    deviations: float = 2.0
    least: int = 0

    def __post_init__(self) -> None:
        whole("the least number to drop", self.least, least=0)

    def keep(self, draft: Draft) -> Tensor:
        reading = draft.reading
        if reading.judgement is None or reading.judgement.surprise is None:
            raise FocuskitError("surprising has to know what features are normal; calibrate first")
        surprise = reading.judgement.surprise
        count = (reading.mask & (surprise <= self.deviations)).sum(dim=1).minimum(reading.sizes - self.least)
        count = count.maximum((reading.sizes + 1) // 2)
        return keep_least(surprise, reading.tiebreak, reading.mask, count.clamp(min=draft.reader.network.min_elements))


@dataclass(frozen=True)
class SRS(Filter):
    """Simple random sampling: drops this share of the elements."""

    keyword, random = "srs", True

    share: float = 0.3

    def __post_init__(self) -> None:
        if not 0 <= self.share < 1:
            raise FocuskitError(f"the share to drop must be from 0 to below 1, got {self.share}")

    def keep(self, draft: Draft) -> Tensor:
        sizes = draft.mask.sum(dim=1)
        count = sizes - (self.share * sizes.double()).long()
        return random_subset(draft.mask, count.clamp(min=draft.reader.network.min_elements))


@dataclass(frozen=True)
class FunctionFilter(Filter):
    """A plain function from one sample's elements `(N, ...)` to `N` booleans, true for those that stay."""

    function: Callable[[Tensor], Any]

    @property
    def name(self) -> str:
        return import_name(self.function)

    def keep(self, draft: Draft) -> Tensor:
        kept = draft.mask.clone()
        for at, valid in enumerate(draft.mask):
            elements = draft.elements[at, valid]
            try:
                stays = torch.as_tensor(self.function(elements), device=kept.device)
            except Exception as error:  # the user's own code
                raise FocuskitError(f"{self.name} failed: {type(error).__name__}: {error}") from error
            if stays.dtype != torch.bool or stays.shape != elements.shape[:1]:
                given = f"{stays.dtype} of shape {tuple(stays.shape)}"
                raise FocuskitError(
                    f"{self.name} has to give a boolean for each of {len(elements)} elements, got {given}"
                )
            kept[at, valid] = stays
        return kept
