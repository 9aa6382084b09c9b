"""Refocusing on real objects: the default model, fine-tuned on five classes of KITTI with and without it.

    python -m benchmarks.accuracy.real_objects --data FOLDER --work FOLDER

`--work` keeps the class folders and the checkpoints for later runs. Without `--data`, it only
writes the table from the stored result. `objects.py` describes the data.
"""

from itertools import groupby
from pathlib import Path

import numpy as np
import typer

import focuskit
from benchmarks import tables
from benchmarks.accuracy.objects import PAGE, RESULTS, objects, write_folder
from focuskit.results.document import Estimate
from focuskit.results.metrics import bootstrap, paired

CLASSES = ("Car", "Cyclist", "Pedestrian", "Truck", "Van")
TRAINING, TESTED, LEVELS = 120, 40, (1, 3, 5)
STORED = RESULTS / "real_objects.json"
SIDES = ("baseline", "gated", "adaptive")


def measure(data, work):
    """For each corruption and side, at how many levels each object is named rightly."""
    training, test = objects(data, "kitti", "train", CLASSES, TRAINING), objects(data, "kitti", "test", CLASSES, TESTED)
    folder = write_folder(work / "kitti", train=training, test=test)
    baseline = analyzed(folder, work / "plain.safetensors", plain=True, policy="none")
    own = analyzed(folder, work / "kitti.safetensors")
    papers = analyzed(folder, work / "kitti.safetensors", influence="argmax", policy="adaptive")
    return {
        name: {
            "baseline": right(baseline[name], "plain"),
            "plain": right(sets, "plain"),
            "gated": right(sets),
            "adaptive": right(papers[name]),
            "levels": len(sets),
            "flagged": round(np.mean([each.flagged for each in sets]), 4),
        }
        for name, sets in own.items()
    }


def analyzed(folder, checkpoint, plain=False, **options):
    """The sets of each corruption, under a model that is trained on the folder unless its checkpoint exists."""
    if not checkpoint.is_file():
        focuskit.refocus_train(None, folder, checkpoint, init="default", plain=plain, device="cpu")
    model = focuskit.open_model(checkpoint, "cpu")
    clouds = focuskit.open_data(folder, model.modality)
    clouds.levels = LEVELS
    sets = focuskit.analyze(model, clouds, examples=0, **options).sets
    return {name: list(group) for name, group in groupby(sets, lambda each: each.corruption)}


def right(sets, side="refocused"):
    return np.sum([each.right(side) for each in sets], axis=0, dtype=int).tolist()


def row(name, results):
    baseline, *refocused = (np.array([np.divide(each[side], each["levels"]) for each in results]) for side in SIDES)
    accuracy = Estimate(value=baseline.mean(), interval=bootstrap(baseline.mean(axis=0)[None]))
    gains = [Estimate(value=(each - baseline).mean(), interval=paired(each - baseline)) for each in refocused]
    return [name, accuracy, *gains]


def main(data: Path | None = None, work: Path = Path("real_objects")) -> None:
    if data is not None:
        tables.store(STORED, measure(data, work))
    stored = tables.load(STORED)
    rows = [row(name, [result]) for name, result in stored.items()]
    rows.append(row("all corruptions", [result for name, result in stored.items() if name != "clean"]))
    columns = {"set": "", "plain": ".1%", "gated:2": "+.1%", "adaptive": "+.1%"}
    tables.write_into(PAGE, "real objects", tables.markdown(columns, rows))


if __name__ == "__main__":
    typer.run(main)
