"""What is analysed: a model by name or in memory, and data by name or in memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from focuskit.data.batch import checked
from focuskit.data.dataset import Dataset, Split
from focuskit.data.samples import Samples, sample_indices
from focuskit.influence import InfluenceProvider
from focuskit.loading import find_data, model_around, open_data, open_model
from focuskit.modality import Model
from focuskit.modality.base import ModelRefocuser
from focuskit.refocus.policies import PolicyLike
from focuskit.refocus.refocuser import Refocuser
from focuskit.refocus.trials import trials_for
from focuskit.support.errors import FocuskitError
from focuskit.verdict.rules import Rule

Subject = str | Path | Model | Refocuser | nn.Module


class InMemory(Dataset):
    """Samples whose labels are the model's own classes. With `split_off`, a fixed half is for calibration."""

    def __init__(self, title: str, samples: Samples, classes: Sequence[str], split_off: bool) -> None:
        self.title, self.classes = title, classes
        held = sample_indices(len(samples), len(samples) // 2, seed=0) if split_off else np.arange(0)
        self._splits = {"train": samples[held], "test": samples[np.setdiff1d(np.arange(len(samples)), held)]}

    def split(self, name: Split) -> Samples:
        return self._splits[name]


def open_subject(
    subject: Subject,
    data: Any,
    influence: str | InfluenceProvider | None,
    policy: PolicyLike | None,
    rule: Rule | None,
    device: str,
) -> tuple[Model, Refocuser, Dataset]:
    """The model, a refocuser and the data. The first two are copies, which may be calibrated."""
    if isinstance(subject, nn.Module):
        subject = Refocuser(subject)
    if isinstance(subject, Refocuser):
        refocuser = subject.changed(influence, policy, rule)
        model = subject.model if isinstance(subject, ModelRefocuser) else None
    else:
        model = open_model(subject, device)
        refocuser = model.refocuser(influence, policy, rule)
    if not isinstance(data, str | Path | Dataset):
        return _in_memory(model, refocuser, data)
    if model is None:
        dataset, modality = (data, None) if isinstance(data, Dataset) else find_data(data)
        model = _around(refocuser, dataset.split("test"))
        data, model = dataset, replace(model, modality=modality or model.modality)
    dataset = open_data(data, model.modality)
    return model.for_data(dataset), refocuser, dataset


def _in_memory(model: Model | None, refocuser: Refocuser, data: Any) -> tuple[Model, Refocuser, Dataset]:
    network = refocuser.network
    samples, title = network.samples(data).to(torch.device("cpu")), "the given samples"
    model = model or _around(refocuser, samples)
    if refocuser.profile is None and len(samples) < 4:
        raise FocuskitError(f"{len(samples)} samples are too few to calibrate on half of them; calibrate first")
    if samples.labels.dtype != torch.bool and samples.labels.max() >= len(model.card.classes):
        raise FocuskitError(
            f"a label is {int(samples.labels.max())}, and the model has {len(model.card.classes)} classes"
        )
    if (samples.labels < 0).all():
        elements, mask = checked(samples.elements.to(network.device), samples.mask)
        answers = network.output.labels(refocuser.classify(refocuser.conform(elements, mask), mask))
        samples, title = replace(samples, labels=answers.cpu()), f"{title}, labelled by the model's clean answers"
    dataset = InMemory(title, samples, model.card.classes, split_off=refocuser.profile is None)
    dataset.corruptions = trials_for(network).corruptions
    dataset.suite = list(dataset.corruptions)
    return model, refocuser, dataset


def _around(refocuser: Refocuser, samples: Samples) -> Model:
    few = samples[:2].to(refocuser.network.device)
    classes = refocuser.classify(few.elements, few.valid).shape[-1]
    return model_around(refocuser.network, type(refocuser.network.module).__name__, classes)
