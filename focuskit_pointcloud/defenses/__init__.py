"""Defenses that wrap any point-cloud model, alone or chained: `srs:0.1+sor+at`."""

import copy
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

from torch import nn

from focuskit.data.dataset import Dataset
from focuskit.data.sources import cache_folder
from focuskit.loading import open_data
from focuskit.modality import Model
from focuskit.modality.checkpoint import load_weights
from focuskit.network.weights import read_weights
from focuskit.refocus.refocuser import Refocuser
from focuskit.support import registry
from focuskit.support.errors import FocuskitError
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks.learning import fingerprint, save_weights
from focuskit_pointcloud.attacks.victim import Defense, Plain
from focuskit_pointcloud.data.base import POINTS
from focuskit_pointcloud.defenses.adversarial import PAGN, AdversarialTraining, FocusTraining
from focuskit_pointcloud.defenses.base import Filter, Trained
from focuskit_pointcloud.defenses.causalpc import CausalPC
from focuskit_pointcloud.defenses.dupnet import DUPNet, Upsampling
from focuskit_pointcloud.defenses.filters import SOR, SRS, MedianOR, Refocus
from focuskit_pointcloud.defenses.gvg import GvG
from focuskit_pointcloud.defenses.label_only import LabelOnly
from focuskit_pointcloud.defenses.lpf import LPF
from focuskit_pointcloud.defenses.policy import OwnPolicy
from focuskit_pointcloud.defenses.punet import load_punet

__all__ = ["DEFENSES", "FIT_STEPS", "Defense", "Filter", "Plain", "Trained", "defend"]

FIT_STEPS = 300
DEFENSES: dict[str, Callable[..., Defense]] = {
    "none": lambda inner: inner,
    "refocus": Refocus,
    "policy": OwnPolicy,
    "srs": SRS,
    "sor": SOR,
    "median-or": MedianOR,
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
    spec: str = "none",
    data: str | Path | Dataset | None = None,
    *,
    fit_steps: int = FIT_STEPS,
    upsampler: Path | None = None,
    seed: int = 0,
) -> Defense:
    """A copy of the model, in eval mode, inside the defenses that `spec` names, outermost first.

    Args:
        data: trained defenses are fitted on its training split for `fit_steps` batches. The result
            is cached, so that each is fitted once for a model.
        upsampler: PU-Net weights to use instead of the shipped ones.
    """
    points = model.card.convention.get("points", POINTS) if isinstance(model, Model) else POINTS
    refocuser = model.refocuser() if isinstance(model, Model) else model
    refocuser = copy.deepcopy(refocuser if isinstance(refocuser, Refocuser) else Refocuser(refocuser))
    device, names = refocuser.network.device, spec.split("+")
    chain: list[Defense] = [Plain(refocuser, points).eval().requires_grad_(False)]
    for name in reversed(names):
        known = {short: functools.partial(kind, chain[-1]) for short, kind in DEFENSES.items()}
        with seeded(device, seed):
            part = registry.build("defense", name, known)
        if chain[-1].hides_scores and part is not chain[-1]:
            raise FocuskitError("label-only must come first in a chain of defenses")
        if upsampler and isinstance(part, Upsampling):
            part.upsampler = load_punet(upsampler)
        chain.append(part.to(device).eval().requires_grad_(False))
    for depth, part in enumerate(chain[1:], 1):
        if isinstance(part, Trained) and part is not chain[depth - 1] and fit_steps:
            _fit(part, "+".join(names[-depth:]), model, data, fit_steps, seed)
    return chain[-1]


def _fit(part: Trained, spec: str, model: object, data: str | Path | Dataset | None, steps: int, seed: int) -> None:
    if isinstance(model, Model) and data is not None:
        data = open_data(data, model.modality)
    if not isinstance(data, Dataset):
        raise FocuskitError(f"{spec} is fitted on training clouds, so it needs a data set")
    samples = data.split("train")
    if isinstance(model, Model):
        samples = dataclasses.replace(samples, labels=model.labels_for(data)[samples.labels])
    how = spec, steps, seed, part.plain.refocuser.influence
    key = fingerprint(*how, samples.elements[:64], samples.labels, *part.state_dict().values())
    path = cache_folder() / "defenses" / f"{key}.safetensors"
    if path.is_file():
        load_weights(part, read_weights(path), path)
        return
    with seeded(part.plain.refocuser.network.device, seed):
        part.fit(samples, steps)
    save_weights(path, part)
