"""Calibrate the models that ship with focuskit and its plugins, and write them in place.

    python -m benchmarks.train.calibrations --data DATA default digits resnet18 vit distilbert-sst2

DATA has the folders `modelnet40`, `audio` (spoken digits), `images` (labelled ImageNet photos) and
`text` (SST-2). No model is calibrated on a sample that it trained on or that a benchmark tests it on.
"""

import argparse
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

import focuskit
from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples, sample_indices
from focuskit.modality import Model
from focuskit.modality.checkpoint import read_checkpoint, write_tensors
from focuskit.modality.pretrained import ship_calibration
from focuskit.training.loop import hold_out
from focuskit.verdict.detectors import Energy, Novelty

FOLDERS = {"pointcloud": "modelnet40", "audio": "audio", "image": "images", "text": "text"}
POLICIES = {
    "digits": "flagged/stretch/mean",
    "resnet18": "trim",
    "vit": "trim",
    "distilbert-sst2": "none",
}
TRAINING_SAMPLES = {"pointcloud": 2000, "audio": 2000, "text": 600}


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


def calibrate(name, root):
    chosen = subject(name, root)
    model, card = chosen.model, chosen.model.card
    profiles = dict(card.profiles)
    card.policy = POLICIES.get(name, card.policy)
    held_out, training = chosen.held_out, chosen.training
    if model.modality.name == "pointcloud":
        held_out, training = off_centre(held_out), off_centre(training)
        model.modality.calibration_shares = (1.0, 0.7, 0.45, 0.25, 0.125)
        # These models know 40 classes, and give a foreign shape such as the Stanford bunny an ordinary energy.
        model.modality.detectors = [Novelty("features", weight=2.0), Energy(weight=0.0)]
    model.calibrate(held_out, training=training)
    if model.modality.name == "pointcloud":
        card.profiles |= profiles  # these come from 2,000 clouds, and focus does not depend on having been trained on
    if name in model.modality.shipped:
        path = model.modality.shipped[name]
        write_tensors(path, read_checkpoint(path)[0], card)
    else:
        path = import_module(type(model.modality).__module__).CALIBRATIONS / f"{name}.safetensors"
        ship_calibration(card, path)
    print(f"Wrote {path} from {len(chosen.held_out)} held-out samples.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        calibrate(each, options.data)
