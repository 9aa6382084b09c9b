"""New classes from 20 examples each: `refocus-train --init default` on real objects, and then `predict`.

    python -m benchmarks.accuracy.own_classes --data FOLDER

Without `--data`, it only writes the table from the stored result. `objects.py` describes the folder.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import typer

import focuskit
from benchmarks import tables
from benchmarks.accuracy.objects import PAGE, RESULTS, objects, write_folder
from focuskit.modality import measures
from focuskit.predict import predict

SETS = {"aerial": None, "kitti": ("Car", "Cyclist", "Pedestrian", "Truck")}
TITLES = {"aerial": "aerial, 5 classes", "kitti": "KITTI, 4 classes"}
EXAMPLES, TESTED = 20, 100
STORED = RESULTS / "own_classes.json"


def answers(model, clouds):
    labels = [label for label, own in clouds.items() for _ in own]
    found = predict([cloud for own in clouds.values() for cloud in own], model).predictions
    right = [each.refocused.label == label for each, label in zip(found, labels, strict=True)]
    return {"right": sum(right), "count": len(found), "flagged": sum(each.flagged for each in found)}


def run(data, name, draw):
    training, test = objects(data, name, "train", SETS[name], EXAMPLES, draw), objects(data, name, "test", SETS[name])
    test = {label: own[: min(TESTED, *map(len, test.values()))] for label, own in test.items()}
    with tempfile.TemporaryDirectory() as temporary:
        folder, out = write_folder(Path(temporary, name), train=training, test=test), Path(temporary, "model")
        start = time.process_time()
        focuskit.refocus_train(None, folder, out, init="default", device="cpu")
        seconds = time.process_time() - start
        model = focuskit.open_model(out, "cpu")
    result = {"seconds": round(seconds, 1), "up": model.card.convention["files_up"], **answers(model, test)}
    model.card.convention.pop(measures.KEY, None)
    return result | {"right_by_shape": answers(model, test)["right"]}


def row(name, runs):
    count = runs[0]["count"]
    right, by_shape, flagged = (
        tables.rate(np.mean([each[key] for each in runs]), count) for key in ("right", "right_by_shape", "flagged")
    )
    slowest = max(each["seconds"] for each in runs)
    return [f"{TITLES[name]} ({count})", right, by_shape, flagged, slowest]


def main(data: Path | None = None, draws: int = 3) -> None:
    if data is not None:
        tables.store(STORED, {name: [run(data, name, draw) for draw in range(draws)] for name in SETS})
    rates = dict.fromkeys(["accuracy", "shape alone", "flagged"], ".1%")
    columns = {"objects": "", **rates, "seconds": ".0f"}
    rows = [row(name, runs) for name, runs in tables.load(STORED).items()]
    tables.write_into(PAGE, "own classes", tables.markdown(columns, rows))


if __name__ == "__main__":
    typer.run(main)
