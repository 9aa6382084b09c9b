"""Refocusing on real objects: the default model, fine-tuned on five classes of KITTI.

    python -m benchmarks.accuracy.real_objects --data FOLDER --work FOLDER

`--work` keeps the class folders and the checkpoint for later runs. Without `--data`, it only
writes the table from the stored result. `objects.py` describes the data.
"""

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
SIDES = ("plain", "gated", "adaptive")


def measure(data, work):
    """For each corruption and side, at how many levels each object is named rightly."""
    training, test = objects(data, "kitti", "train", CLASSES, TRAINING), objects(data, "kitti", "test", CLASSES, TESTED)
    folder, checkpoint = write_folder(work / "kitti", train=training, test=test), work / "kitti.safetensors"
    if not checkpoint.is_file():
        focuskit.refocus_train(None, folder, checkpoint, init="default", device="cpu")
    model = focuskit.open_model(checkpoint, "cpu")
    clouds = focuskit.open_data(folder, model.modality)
    clouds.levels = LEVELS
    sets, result = focuskit.analyze(model, clouds, examples=0).sets, {}
    papers = focuskit.analyze(model, clouds, influence="argmax", policy="adaptive", examples=0).sets
    for name in dict.fromkeys(each.corruption for each in sets):
        own, paper = ([each for each in group if each.corruption == name] for group in (sets, papers))
        result[name] = {"plain": right(own, "plain"), "gated": right(own), "adaptive": right(paper)}
        result[name] |= {"levels": len(own), "flagged": round(np.mean([each.flagged for each in own]), 4)}
    return result


def right(sets, side="refocused"):
    return np.sum([each.right(side) for each in sets], axis=0, dtype=int).tolist()


def row(name, results):
    plain, *refocused = (np.array([np.divide(each[side], each["levels"]) for each in results]) for side in SIDES)
    accuracy = Estimate(value=plain.mean(), interval=bootstrap(plain.mean(axis=0)[None]))
    gains = [Estimate(value=(each - plain).mean(), interval=paired(each - plain)) for each in refocused]
    return [name, accuracy, *gains, np.mean([each["flagged"] for each in results])]


def main(data: Path | None = None, work: Path = Path("real_objects")) -> None:
    if data is not None:
        tables.store(STORED, measure(data, work))
    stored = tables.load(STORED)
    rows = [row(name, [result]) for name, result in stored.items()]
    rows.append(row("all corruptions", [result for name, result in stored.items() if name != "clean"]))
    columns = {"set": "", "plain": ".1%", "gain, gated:2": "+.1%", "gain, adaptive": "+.1%", "flagged": ".0%"}
    tables.write_into(PAGE, "real objects", tables.markdown(columns, rows))


if __name__ == "__main__":
    typer.run(main)
