"""Real lidar objects with their classes, from a folder that holds `kitti_objects` and `aerial_objects`.

Each has an `objects.npz` with `points` in metres and z up, `offsets`, `label` and `classes`, and KITTI's also `frame`.
Even frames, or even numbers, are for training and for choosing settings. Odd ones are for testing.
"""

import numpy as np

from benchmarks import tables

PAGE = tables.DOCS / "results" / "real-scans.md"
RESULTS = tables.RESULTS / "scans"


def objects(folder, name, split, classes=None, count=None, seed=0):
    """For each class, a seeded choice of at most `count` clouds of the split `train` or `test`."""
    stored = dict(np.load(folder / f"{name}_objects" / "objects.npz"))
    clouds = np.split(stored["points"][:, :3].astype(np.float32), stored["offsets"][1:-1])
    inside = stored.get("frame", np.arange(len(clouds))) % 2 == (split == "test")
    random, names = np.random.default_rng(seed), stored["classes"][stored["label"]]
    return {
        str(label): [clouds[at] for at in random.permutation(np.flatnonzero(inside & (names == label)))[:count]]
        for label in classes or stored["classes"]
    }


def write_folder(folder, **splits):
    """Write each split's clouds as class folders of files that do not say which axis is up."""
    for split, classes in splits.items():
        for label, clouds in classes.items():
            (folder / split / label).mkdir(parents=True, exist_ok=True)
            for number, cloud in enumerate(clouds):
                np.save(folder / split / label / f"{number}.npy", cloud)
    return folder
