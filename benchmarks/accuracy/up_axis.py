"""What it costs `predict` not to be told the up axis.

    python -m benchmarks.accuracy.up_axis --data FOLDER

Without `--data`, it only writes the table from the stored result. The folder holds `modelnet40`, and
the objects that `objects.py` describes.
"""

import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import typer

import focuskit
from benchmarks import tables
from benchmarks.accuracy.objects import PAGE, RESULTS, objects
from benchmarks.train.standing import FITTED
from focuskit.predict import predict
from focuskit.report.draw.tables import shown
from focuskit.results.document import Estimate
from focuskit.results.metrics import paired
from focuskit_pointcloud.corruptions.modelnet_c import add_global, add_local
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


def found_axes(model, clouds):
    """For each group of axes, how many of the z-up clouds are found to stand on the one that they were turned to."""
    counts = {"clouds": len(clouds)}
    for name, group in GROUPS.items():
        axes = list(islice(cycle(group), len(clouds)))
        found = predict([turn_up(cloud, "z", axis) for cloud, axis in zip(clouds, axes, strict=True)], model)
        counts[name] = sum(each.notes[0].split()[0] == axis for each, axis in zip(found.predictions, axes, strict=True))
    return counts


def measure(data):
    default, dgcnn = (focuskit.open_model(name, "cpu") for name in ("default", "dgcnn"))
    modelnet = focuskit.open_data(data / "modelnet40", default.modality)

    def shapes(count):
        samples = modelnet.split("test").sample(count, seed=0)
        return samples.elements.numpy(), [modelnet.classes[label] for label in samples.labels]

    people = objects(data, "kitti", "test", ["Pedestrian"])["Pedestrian"]
    people = [turn_up(cloud, "z") for cloud in people if len(cloud) >= 256][:100]
    (clouds, labels), rng = shapes(100), np.random.default_rng(0)
    noisy = [noise(cloud, 3, rng) for cloud, noise in zip(clouds, cycle([add_global, add_local]))]
    accuracy = {
        "ModelNet40": run(default, *shapes(600)),
        "with added points": run(default, noisy, labels),
        "by DGCNN": run(dgcnn, *shapes(60)),
        "pedestrians": run(default, people, ["person"] * len(people)),
    }
    unfitted = {
        f"{source} {kind}": found_axes(default, clouds)
        for source in ("kitti", "aerial")
        for kind, clouds in objects(data, source, "test", count=30).items()
        if kind not in FITTED
    }
    return {"accuracy": accuracy, "unfitted": unfitted}


def sentence(unfitted):
    total = {key: sum(counts[key] for counts in unfitted.values()) for key in ("clouds", *GROUPS)}
    common, other = (shown(tables.rate(total[group], total["clouds"]), ".0%") for group in GROUPS)
    return (
        f"On {total['clouds']} real scans of {len(unfitted)} untrained kinds, "
        f"it finds y or z in only {common}, and others in {other}."
    )


def row(name, result):
    told = np.array(result["right"]["told"])
    changes = [np.array([result["right"][group]]) - told for group in GROUPS]
    estimates = [Estimate(value=change.mean(), interval=paired(change)) for change in changes]
    return [f"{name} ({len(told)})", tables.rate(told.sum(), len(told)), *estimates, result["slower"]]


def main(data: Path | None = None) -> None:
    if data is not None:
        tables.store(STORED, measure(data))
    columns = {"clouds": "", "told": ".1%", **dict.fromkeys(GROUPS, "+.1%"), "time": ".1f"}
    stored = tables.load(STORED)
    table = tables.markdown(columns, [row(name, result) for name, result in stored["accuracy"].items()])
    tables.write_into(PAGE, "up axis", f"{table}\n{sentence(stored['unfitted'])}")


if __name__ == "__main__":
    typer.run(main)
