"""Calibrate the models that ship with focuskit and its plugins, and write them in place.

    python -m benchmarks.train.calibrations --data DATA default digits resnet18 vit distilbert-sst2

DATA has the folders `modelnet40`, `audio` (spoken digits), `images` (labelled ImageNet photos) and
`text` (SST-2). No model is calibrated on a sample that it trained on. None is calibrated on test samples either,
except `vit`, for which half of the photos are too few. Its false alarms are cross-validated.
"""

import argparse
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

import focuskit
from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples, concatenate, sample_indices
from focuskit.modality import Model
from focuskit.modality.checkpoint import read_checkpoint, write_tensors
from focuskit.modality.pretrained import ship_calibration
from focuskit.training.loop import hold_out
from focuskit.verdict.detectors import Novelty

FOLDERS = {"pointcloud": "modelnet40", "audio": "audio", "image": "images", "text": "text"}
POLICIES = {"resnet18": "trim", "vit": "trim", "distilbert-sst2": "none"}
# The dearest detector of each small model. On validation samples it adds nothing to the others.
LEFT_OUT = {"default": Novelty("features", weight=0.0), "digits": Novelty("changes", weight=0.0)}
AUDIO_POLICIES = [f"flagged/stretch:{cut}{ending}" for cut in (1, 0.5, 0, -0.5, -1) for ending in ("", "/mean")]
ON_ALL_PHOTOS = "vit"
TRAINING_SAMPLES = {"pointcloud": 2000, "audio": 2000, "text": 1000}


@dataclass(frozen=True)
class Subject:
    """A model with its data, in the model's labels. `training` is None if its training data is not at hand."""

    model: Model
    data: Dataset
    training: Samples | None
    held_out: Samples
    test: Samples


def subject(name, root):
    """The model of that name with its three separate sets of samples."""
    model = focuskit.open_model(name)
    kind = model.modality.name
    data = focuskit.open_data(Path(root) / FOLDERS[kind], model.modality)
    training, test = (model.relabelled(data.split(split), data) for split in ("train", "test"))
    if kind == "image":
        return Subject(model, data, None, training, test)
    if kind == "text":  # the model saw every training sentence, so the development set is halved
        half = sample_indices(len(test), len(test) // 2, 0)
        held_out, test = test[half], test[np.setdiff1d(np.arange(len(test)), half)]
    else:
        training, held_out = hold_out(training, model.card.recipe)
    return Subject(model, data, by_size(training.sample(TRAINING_SAMPLES[kind], 0)), by_size(held_out), by_size(test))


def by_size(samples):
    """The samples from small to large, so that a batch holds little padding."""
    return samples[samples.valid.sum(dim=1).argsort(stable=True)]


def off_centre(clouds):
    """Every other cloud moved as far as the mean of 1,024 points strays from that of the surface they are drawn from.

    Our copy of ModelNet40 is centred exactly, and the official files are not. Both have to count as clean.
    """
    shifts = 0.012 * torch.randn(len(clouds), 1, 3, generator=torch.Generator().manual_seed(0))
    shifts[::2] = 0
    return replace(clouds, elements=clouds.elements + shifts)


def best_audio_policy(chosen):
    """The one with the most right answers on the held-out clips, clean and under six draws of each corruption."""
    clips = chosen.held_out[torch.arange(len(chosen.held_out)).repeat_interleave(6)]
    sets = [clips, *(chosen.data.corrupt(clips, name, 3) for name in chosen.data.suite)]
    batches, right = [batch for each in sets for batch in each.batches(128)], {}
    for policy in AUDIO_POLICIES:
        refocuser = chosen.model.refocuser(policy=policy)
        hits = [refocuser(each.elements, each.valid).logits.argmax(dim=1) == each.labels for each in batches]
        right[refocuser.policy.name] = float(torch.cat(hits).float().mean())
        print(f"{policy}: {right[refocuser.policy.name]:.2%}")
    return max(right, key=right.get)


def calibrate(name, root):
    chosen = subject(name, root)
    model, card = chosen.model, chosen.model.card
    profiles = dict(card.profiles)
    card.policy = POLICIES.get(name, card.policy)
    held_out, training = chosen.held_out, chosen.training
    if model.modality.name == "pointcloud":
        held_out, training = off_centre(held_out), off_centre(training)
        model.modality.calibration_shares = (1.0, 0.7, 0.45, 0.25, 0.125)
    if name == ON_ALL_PHOTOS:
        held_out = concatenate([held_out, chosen.test])
    if name in LEFT_OUT:
        model.modality.detectors = [LEFT_OUT[name]]
    model.calibrate(held_out, training=training)
    if model.modality.name == "audio":
        card.policy = best_audio_policy(chosen)
    if model.modality.name == "pointcloud":
        card.profiles |= profiles  # these come from 2,000 clouds, and focus does not depend on having been trained on
    if name in model.modality.shipped:
        path = model.modality.shipped[name]
        write_tensors(path, read_checkpoint(path)[0], card)
    else:
        path = import_module(type(model.modality).__module__).CALIBRATIONS / f"{name}.safetensors"
        ship_calibration(card, path)
    print(f"Wrote {path} from {len(held_out)} held-out samples.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        calibrate(each, options.data)
