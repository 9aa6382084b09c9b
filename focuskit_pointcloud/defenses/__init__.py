"""Defenses that wrap any point-cloud model, alone or chained: `srs:0.1+sor+at`."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from focuskit.data.dataset import Dataset
from focuskit.data.sources import cache_folder
from focuskit.loading import open_data
from focuskit.modality import Model
from focuskit.modality.checkpoint import load_weights
from focuskit.network.weights import read_weights
from focuskit.refocus import policies
from focuskit.refocus.refocuser import Refocuser
from focuskit.support import registry
from focuskit.support.cache import cache_key
from focuskit.support.errors import FocuskitError
from focuskit.support.parts import import_name
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks.learning import save_weights
from focuskit_pointcloud.attacks.victim import Defense, Plain
from focuskit_pointcloud.data.base import POINTS
from focuskit_pointcloud.defenses.adversarial import PAGN, AdversarialTraining, FocusTraining
from focuskit_pointcloud.defenses.base import Filter, Trained
from focuskit_pointcloud.defenses.causalpc import CausalPC
from focuskit_pointcloud.defenses.dupnet import DUPNet, Upsampling
from focuskit_pointcloud.defenses.gvg import GvG
from focuskit_pointcloud.defenses.label_only import LabelOnly
from focuskit_pointcloud.defenses.lpf import LPF
from focuskit_pointcloud.defenses.policy import Refocusing, as_defense
from focuskit_pointcloud.defenses.punet import load_punet

__all__ = ["DEFENSES", "FIT_STEPS", "Defense", "DefenseLike", "Filter", "Plain", "Trained", "defend", "defense_name"]

OneDefense = policies.OnePolicy | type[Defense]
DefenseLike = OneDefense | Sequence[OneDefense]
"""A name, anything that is a policy, a subclass of `Defense`, or a list of these with the outermost first."""

FIT_STEPS = 300
DEFENSES: dict[str, Callable[..., Defense]] = {
    "none": lambda inner: inner,
    "policy": lambda inner: Refocusing(inner),
    "lpf": LPF,
    "dup-net": DUPNet,
    "at": AdversarialTraining,
    "focus-at": FocusTraining,
    "gvg": GvG,
    "pagn": PAGN,
    "causalpc": CausalPC,
    "label-only": LabelOnly,
}


def defend(
    model: Model | Refocuser | nn.Module,
    spec: DefenseLike = "none",
    data: str | Path | Dataset | None = None,
    *,
    fit_steps: int = FIT_STEPS,
    upsampler: Path | None = None,
    seed: int = 0,
) -> Defense:
    """Wrap a copy of the model, in eval mode, in the defenses that `spec` names, outermost first.

    Args:
        data: trained defenses are fitted on its training split for `fit_steps` batches. The result
            is cached, so that each is fitted once for a model.
        upsampler: PU-Net weights to use instead of the shipped ones.
    """
    points = model.card.convention.get("points", POINTS) if isinstance(model, Model) else POINTS
    refocuser = model.refocuser() if isinstance(model, Model) else model
    refocuser = copy.deepcopy(refocuser if isinstance(refocuser, Refocuser) else Refocuser(refocuser))
    device, layers = refocuser.network.device, _layers(spec)
    more = model.modality.policies if isinstance(model, Model) else {}
    chain: list[Defense] = [Plain(refocuser, points).eval().requires_grad_(False)]
    for layer in reversed(layers):
        with seeded(device, seed):
            part = _around(chain[-1], layer, more)
        if chain[-1].hides_scores and part is not chain[-1]:
            raise FocuskitError("label-only must come first in a chain of defenses")
        if upsampler and isinstance(part, Upsampling):
            part.upsampler = load_punet(upsampler)
        chain.append(part.to(device).eval().requires_grad_(False))
    for depth, part in enumerate(chain[1:], 1):
        if isinstance(part, Trained) and part is not chain[depth - 1] and fit_steps:
            _fit(part, defense_name(layers[-depth:]), model, data, fit_steps, seed)
    return chain[-1]


def defense_name(spec: DefenseLike) -> str:
    """What results call these defenses."""
    return "+".join(map(_name, _layers(spec)))


def _name(layer: OneDefense) -> str:
    if isinstance(layer, str):
        return layer
    return import_name(layer) if isinstance(layer, type) else policies.policy(layer).name


def _layers(spec: DefenseLike) -> list[OneDefense]:
    if isinstance(spec, str):
        return list(spec.split("+"))
    return [layer for each in spec for layer in _layers(each)] if isinstance(spec, Sequence) else [spec]


def _around(inner: Defense, layer: OneDefense, more: policies.Known) -> Defense:
    if isinstance(layer, type) and issubclass(layer, Defense):
        return layer(inner)
    if isinstance(layer, str) and "/" not in layer:
        known: dict[str, Any] = {
            **policies.POLICIES,
            **more,
            **{name: functools.partial(kind, inner) for name, kind in DEFENSES.items()},
        }
        built = registry.build("defense", layer, known, policies.GROUP, functools.partial(_bound, inner))
        return built if isinstance(built, Defense) else as_defense(inner, policies.policy(built))
    return as_defense(inner, policies.policy(layer, more))


def _bound(inner: Defense, kind: type) -> Callable[..., object]:
    """A user's class as a factory. A defense takes the one inside it before its numbers."""
    return functools.partial(kind, inner) if issubclass(kind, Defense) else kind


def _fit(part: Trained, spec: str, model: object, data: str | Path | Dataset | None, steps: int, seed: int) -> None:
    if isinstance(model, Model) and data is not None:
        data = open_data(data, model.modality)
    if not isinstance(data, Dataset):
        raise FocuskitError(f"{spec} is fitted on training clouds, so it needs a data set")
    samples = data.split("train")
    if isinstance(model, Model):
        samples = dataclasses.replace(samples, labels=model.labels_for(data)[samples.labels])
    how = spec, steps, seed, part.plain.refocuser.provider.name
    key = cache_key(*how, samples.elements[:64], samples.labels, *part.state_dict().values())
    path = cache_folder() / "defenses" / f"{key}.safetensors"
    if path.is_file():
        load_weights(part, read_weights(path), path)
        return
    with seeded(part.plain.refocuser.network.device, seed):
        part.fit(samples, steps)
    save_weights(path, part)
