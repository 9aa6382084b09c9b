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
SIDES = ("plain", "refocused")


def measure(data, work):
    """For each corruption and side, at how many levels each object is named rightly."""
    training, test = objects(data, "kitti", "train", CLASSES, TRAINING), objects(data, "kitti", "test", CLASSES, TESTED)
    folder, checkpoint = write_folder(work / "kitti", train=training, test=test), work / "kitti.safetensors"
    if not checkpoint.is_file():
        focuskit.refocus_train(None, folder, checkpoint, init="default", device="cpu", on_epoch=print)
    model = focuskit.open_model(checkpoint, "cpu")
    clouds = focuskit.open_data(folder, model.modality)
    clouds.levels = LEVELS
    sets, result = focuskit.analyze(model, clouds, examples=0).sets, {}
    for name in dict.fromkeys(each.corruption for each in sets):
        own = [each for each in sets if each.corruption == name]
        result[name] = {side: np.sum([each.right(side) for each in own], axis=0, dtype=int).tolist() for side in SIDES}
        result[name] |= {"levels": len(own), "flagged": round(np.mean([each.flagged for each in own]), 4)}
    return result


def row(name, results):
    plain, refocused = (np.array([np.divide(each[side], each["levels"]) for each in results]) for side in SIDES)
    cells = [Estimate(value=each.mean(), interval=bootstrap(each.mean(axis=0)[None])) for each in (plain, refocused)]
    gain = Estimate(value=(refocused - plain).mean(), interval=paired(refocused - plain))
    return [name, *cells, gain, np.mean([each["flagged"] for each in results])]


def main(data: Path | None = None, work: Path = Path("real_objects")) -> None:
    if data is not None:
        tables.store(STORED, measure(data, work))
    stored = tables.load(STORED)
    rows = [row(name, [result]) for name, result in stored.items()]
    rows.append(row("all corruptions", [result for name, result in stored.items() if name != "clean"]))
    columns = {"set": "", **dict.fromkeys(SIDES, ".1%"), "gain": "+.1%", "flagged": ".0%"}
    tables.write_into(PAGE, "real objects", tables.markdown(columns, rows))


if __name__ == "__main__":
    typer.run(main)
