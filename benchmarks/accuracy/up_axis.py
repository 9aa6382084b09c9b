"""What it costs `predict` not to be told the up axis.

    python -m benchmarks.accuracy.up_axis --data FOLDER

Without `--data`, it only writes the table from the stored result. The folder holds `modelnet40`, and
the objects that `objects.py` describes.
"""

import time
from itertools import cycle
from pathlib import Path

import numpy as np
import typer

import focuskit
from benchmarks import tables
from benchmarks.accuracy.objects import PAGE, RESULTS, objects
from focuskit.predict import predict
from focuskit.results.document import Estimate
from focuskit.results.metrics import paired
from focuskit_pointcloud.io.convention import turn_up

GROUPS = {"y or z": ("y", "z"), "another axis": ("x", "-x", "-y", "-z")}
STORED = RESULTS / "up_axis.json"


def run(model, clouds, labels):
    """Whether each y-up cloud is named rightly when its axis is told, and when it is turned and the axis is found."""
    right = {name: [] for name in ("told", *GROUPS)}
    seconds = dict.fromkeys(right, 0.0)
    axes = {"told": cycle("y"), **{name: cycle(group) for name, group in GROUPS.items()}}
    predict(clouds[0], model)  # loads the kernels
    for cloud, label in zip(clouds, labels, strict=True):
        for name in right:
            turned, start = turn_up(cloud, "y", next(axes[name])), time.process_time()
            [found] = predict(turned, model, up="y" if name == "told" else None).predictions
            seconds[name] += time.process_time() - start
            right[name].append(int(found.refocused.label == label))
    return {"right": right, "slower": round(seconds["y or z"] / seconds["told"], 2)}


def measure(data):
    default, dgcnn = (focuskit.open_model(name, "cpu") for name in ("default", "dgcnn"))
    modelnet = focuskit.open_data(data / "modelnet40", default.modality)

    def shapes(count):
        samples = modelnet.split("test").sample(count, seed=0)
        return samples.elements.numpy(), [modelnet.classes[label] for label in samples.labels]

    people = objects(data, "kitti", "test", ["Pedestrian"])["Pedestrian"]
    people = [turn_up(cloud, "z") for cloud in people if len(cloud) >= 256][:100]
    return {
        "default, ModelNet40": run(default, *shapes(600)),
        "dgcnn, ModelNet40": run(dgcnn, *shapes(60)),
        "default, KITTI pedestrians": run(default, people, ["person"] * len(people)),
    }


def row(name, result):
    told = np.array(result["right"]["told"])
    changes = [np.array([result["right"][group]]) - told for group in GROUPS]
    estimates = [Estimate(value=change.mean(), interval=paired(change)) for change in changes]
    return [name, len(told), tables.rate(told.sum(), len(told)), *estimates, result["slower"]]


def main(data: Path | None = None) -> None:
    if data is not None:
        tables.store(STORED, measure(data))
    columns = {"model, data": "", "clouds": "d", "axis told": ".1%", **dict.fromkeys(GROUPS, "+.1%"), "time": ".1f"}
    rows = [row(name, result) for name, result in tables.load(STORED).items()]
    tables.write_into(PAGE, "up axis", tables.markdown(columns, rows))


if __name__ == "__main__":
    typer.run(main)
