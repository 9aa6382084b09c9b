"""Reading a policy's name. Packages add edits and policies to the entry-point group `focuskit.policies`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor

from focuskit.refocus.combine import Mean, Replace
from focuskit.refocus.compose import Chain, Step, Stepwise
from focuskit.refocus.edits import SRS, DropOutlying, DropSurprising, FunctionFilter, KeepMost, Refocus, ToNormal
from focuskit.refocus.pointguard import PointGuard
from focuskit.refocus.policy import Combine, Edit, Policy, When
from focuskit.refocus.presets import Adaptive, Auto, Fixed, Gated, Trim
from focuskit.refocus.when import Flagged, FocusAbove, OverFocused
from focuskit.support import registry
from focuskit.support.errors import FocuskitError

Known = Mapping[str, Callable[..., Policy | Edit]]
OnePolicy = str | Policy | Edit | Callable[[Tensor], Any]
PolicyLike = OnePolicy | Sequence[OnePolicy]
"""A name, a policy, an edit, a function that says which of a sample's elements stay, or a list of these."""

GROUP = "focuskit.policies"
_PARTS = Auto, Adaptive, Fixed, Gated, Trim, PointGuard, Refocus, KeepMost, ToNormal, DropOutlying, DropSurprising, SRS
POLICIES: Known = {"none": lambda: Chain()} | {str(kind.keyword): kind for kind in _PARTS}
_WHENS: Mapping[str, Callable[..., When]] = {"flagged": Flagged, "over": OverFocused, "above": FocusAbove}
_COMBINES: Mapping[str, Callable[..., Combine]] = {"replace": Replace, "mean": Mean}


def policy(given: PolicyLike, more: Known | None = None, kind: str = "policy") -> Policy:
    """The policy that `given` is or names, in the core, among `more` or by entry point.

    A name joins steps with `+`. A step is a preset such as `gated:2`, or `[WHEN/]EDIT[/COMBINE]`.
    """
    if isinstance(given, str):
        given = [_parse(word, {**POLICIES, **(more or {})}, kind) for word in given.split("+")]
    if isinstance(given, Policy):
        return given
    if not isinstance(given, Sequence):
        return Step(_edit(given))
    parts = [policy(each, more, kind) for each in given]
    if len(parts) == 1:
        return parts[0]
    for part in parts:
        if not isinstance(part, Stepwise):
            raise FocuskitError(f"{part.name} is not made of steps, so it cannot be joined with others")
    return Chain(tuple(part for part in parts if isinstance(part, Stepwise)))


def _parse(word: str, known: Known, kind: str) -> OnePolicy:
    names = word.split("/")
    if len(names) == 1:
        return registry.build(kind, word, known, GROUP)
    if len(names) > 3:
        raise FocuskitError(f"cannot read {kind} {word!r}; expected [WHEN/]EDIT[/COMBINE]")
    combine = names.pop() if len(names) == 3 or names[1] in _COMBINES else "replace"
    when = registry.build("when", names[0], _WHENS) if len(names) == 2 else None
    edit = _edit(registry.build("edit", names[-1], known, GROUP))
    return Step(edit, when, registry.build("combine", combine, _COMBINES))


def _edit(given: object) -> Edit:
    if isinstance(given, Edit):
        return given
    if isinstance(given, Policy):
        raise FocuskitError(f"{given.name} is a whole policy, not an edit")
    if isinstance(given, type) or not callable(given):
        raise FocuskitError(f"expected a policy, an edit or a function that filters a sample, got {given!r:.80}")
    return FunctionFilter(given)
