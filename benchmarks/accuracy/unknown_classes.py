"""Train on 30 classes of ModelNet40, and meet the other 10.

    python -m benchmarks.accuracy.unknown_classes --data DATA --work FOLDER

The 10 are drawn with seed 0. To keep it short, every cloud has 512 points. A model that FOLDER
holds already is not trained again.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import focuskit
from benchmarks.accuracy.baselines import Baselines, observe
from benchmarks.accuracy.detection import STORED, monitored, right, summary
from benchmarks.tables import store
from focuskit.training.loop import hold_out
from focuskit_pointcloud.data.h5 import write_h5
from focuskit_pointcloud.data.modelnet40 import ModelNet40

POINTS, EPOCHS = 512, 6
UNKNOWN = torch.from_numpy(np.sort(np.random.default_rng(0).permutation(40)[:10]))
KNOWN = torch.tensor([label for label in range(40) if label not in UNKNOWN])


def of_classes(samples, labels):
    """The samples of these classes, numbered from 0."""
    chosen = samples[torch.isin(samples.labels, labels)]
    return focuskit.Samples(chosen.elements[:, :POINTS].contiguous(), torch.searchsorted(labels, chosen.labels))


def trained(data, work):
    checkpoint, folder = work / "known30.safetensors", work / "known30"
    if not checkpoint.exists():
        for split in ("train", "test"):
            write_h5(folder / f"ply_data_{split}0.h5", of_classes(data.split(split), KNOWN))
        (folder / "shape_names.txt").write_text("".join(f"{data.classes[label]}\n" for label in KNOWN))
        focuskit.refocus_train("compact", folder, checkpoint, plain=True, epochs=EPOCHS)
    return focuskit.open_model(checkpoint)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    data = ModelNet40(options.data / "modelnet40")
    model = trained(data, options.work)
    training, held_out = hold_out(of_classes(data.split("train"), KNOWN), model.card.recipe)
    training = training.sample(2000, 0)
    tests = of_classes(data.split("test"), KNOWN).sample(800, 0), of_classes(data.split("test"), UNKNOWN)
    refocuser = model.refocuser(policy="none").calibrate(held_out, (1.0,), training=training)
    reference = training.sample(1000, 0)
    baselines = Baselines(observe(refocuser, reference), reference.labels)
    known, unknown = (baselines(observe(refocuser, each)) for each in tests)
    result = {
        "unknown": [data.classes[label] for label in UNKNOWN],
        "weights": {each.name: each.weight for each in refocuser.judge.panel.detectors},
        "calibration_samples": len(held_out),
        "false_alarms": [int(known["flagged"].sum()), len(known["flagged"])],
        "clean": right(known),
        "mean": summary([(known, unknown)]),
        "monitor": monitored(refocuser, known, unknown),
        "monitor, all": monitored(refocuser, known, unknown, share=1.0),
    }
    store(STORED / "unknown-classes.json", result)


if __name__ == "__main__":
    main()
