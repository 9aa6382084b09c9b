"""Calibrate the checkpoints of focuskit-models in place, on clouds that each did not train on.

    python -m benchmarks.train.shipped_models [dgcnn dgcnn-refocused hardened]

The detectors are those of the default model, and the weights stay as they are.
docs/reference/methods.md says how each model was trained.
"""

import sys

import numpy as np

import focuskit
from benchmarks.train.calibrations import off_centre
from focuskit.modality.checkpoint import read_checkpoint, write_tensors
from focuskit.modality.recipe import hold_out

POLICIES = {"dgcnn": "none", "dgcnn-refocused": "adaptive", "hardened": "none"}
TRAINING_CLOUDS = 500


def split(model, samples):
    """Return the clouds that the model trained on, and those that were held out of its training."""
    if model.name != "hardened":
        return hold_out(samples, model.card.recipe)
    order = np.random.default_rng(5).permutation(len(samples))
    return samples[order[500:]], samples[order[:500]]


def calibrate(name):
    model = focuskit.open_model(name)
    training, held_out = split(model, focuskit.open_data("modelnet40", model.modality).split("train"))
    model.card.policy = POLICIES[name]
    model.modality.calibration_shares = (1.0, 0.7, 0.45, 0.25, 0.125)
    model.calibrate(off_centre(held_out), training=off_centre(training.sample(TRAINING_CLOUDS, 0)))
    path = model.modality.shipped[name]
    write_tensors(path, read_checkpoint(path)[0], model.card)
    print(f"Calibrated {name} on {len(held_out)} held-out clouds.", flush=True)


if __name__ == "__main__":
    for each in sys.argv[1:] or POLICIES:
        calibrate(each)
