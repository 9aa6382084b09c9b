"""The gallery's real data, from the folder FOCUSKIT_TEST_DATA. Each set comes as training, held-out and test parts."""

import csv
import os
from functools import cache
from pathlib import Path

import h5py
import numpy as np
import torch
from PIL import Image

MODELNET10 = ("bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table", "toilet")
_MEAN, _SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def folder():
    return Path(os.environ["FOCUSKIT_TEST_DATA"])


def parts(count, *sizes):
    """A fixed shuffle of the numbers below `count`, cut into parts of these sizes and the rest."""
    return np.split(np.random.default_rng(0).permutation(count), np.cumsum(sizes))


@cache
def _modelnet_split(split):
    files = [h5py.File(path) for path in sorted(folder().glob(f"modelnet40/ply_data_{split}*.h5"))]
    clouds, labels = (np.concatenate([file[key] for file in files]) for key in ("data", "label"))
    return torch.from_numpy(clouds), torch.from_numpy(labels).long().ravel()


def modelnet(points, classes=None):
    """ModelNet40, or some of its classes. 300 clouds of the training split are held out."""
    names = (folder() / "modelnet40/shape_names.txt").read_text().split()
    numbers = torch.tensor([(classes or names).index(name) if name in (classes or names) else -1 for name in names])
    splits = []
    for split in ("train", "test"):
        clouds, labels = _modelnet_split(split)
        clouds, labels = clouds[:, :points], numbers[labels]
        splits.append((clouds[labels >= 0].float(), labels[labels >= 0]))
    (clouds, labels), test = splits
    held, train = parts(len(labels), 300)
    return (clouds[train], labels[train]), (clouds[held], labels[held]), test


def with_normals():
    """197 ModelNet40 shapes as airplane, bathtub, bench or other. A training shape gives 8 clouds of other points."""
    stored = np.load(folder() / "modelnet40_dense/test_shapes.npz")
    known, shapes = ["airplane", "bathtub", "bench"], torch.from_numpy(stored["points"]).float()
    labels = torch.tensor([known.index(name) if name in known else 3 for name in stored["classes"][stored["label"]]])
    sets = []
    for rows, copies in zip(parts(len(labels), 50, 70), (8, 1, 1), strict=True):
        clouds = shapes[rows, : copies * 512].reshape(-1, 512, 6)
        sets.append((clouds[..., :3], clouds[..., 3:], labels[rows].repeat_interleave(copies)))
    return sets


def sweeps(count):
    """Blocks of 512 points of SemanticKITTI, each labelled ground, building, plant, vehicle or other.

    Two sweeps give the training blocks. In two others, those ahead of the car are held out, and those behind tested.
    """
    groups = torch.tensor([-1, 3, 4, 4, 3, 3, 4, 4, 4, 0, 0, 0, 0, 1, 1, 2, 2, 0, 4, 4])
    sets = []
    sources = [(("000700", "01_000000"), 0, 6 * count), *((("000750", "01_000002"), side, count) for side in (1, -1))]
    for seed, (names, side, blocks) in enumerate(sources):
        generator, found = torch.Generator().manual_seed(seed), []
        for name in names:
            stored = np.load(folder() / f"semantickitti/{name}.npz")
            points, labels = torch.from_numpy(stored["points"]), groups[stored["label"].ravel().astype(int)]
            kept = (side * points[:, 0] >= 0).nonzero()[::3, 0]
            for centre in kept[torch.randint(len(kept), (blocks // 2,), generator=generator)]:
                near = (points[kept, :2] - points[centre, :2]).norm(dim=1).topk(1024, largest=False).indices
                rows = kept[near[torch.randperm(1024, generator=generator)[:512]]]
                found.append((points[rows], labels[rows]))
        sets.append(tuple(map(torch.stack, zip(*found, strict=True))))
    return sets


def photos(count, side):
    """ImageNet photos, cropped and standardised as timm's models expect. There is no training part."""
    with (folder() / "images/labels.csv").open() as file:
        rows = list(csv.DictReader(file))[:count]
    images = []
    for row in rows:
        with Image.open(folder() / "images" / row["file"]) as image:
            crop = 0.9 * min(image.size)
            left, top = ((length - crop) / 2 for length in image.size)
            images.append(np.asarray(image.resize((side, side), box=(left, top, left + crop, top + crop))))
    pixels = ((torch.from_numpy(np.stack(images)) / 255 - _MEAN) / _SPREAD).permute(0, 3, 1, 2).contiguous()
    labels = torch.tensor([int(row["class_index"]) for row in rows])
    return None, *((pixels[part], labels[part]) for part in parts(len(rows), 2 * len(rows) // 5))


def gun_point():
    """The UCR set. Half of its test split is held out."""
    train, test = (
        torch.from_numpy(np.loadtxt(folder() / f"small/GunPoint_{split}.txt")) for split in ("TRAIN", "TEST")
    )
    tables = [train, *(test[part] for part in parts(len(test), 75))]
    return [(table[:, None, 1:].float(), table[:, 0].long() - 1) for table in tables]


def elephant():
    """200 bags of image regions, as lists of bags and their labels."""
    table = torch.from_numpy(np.loadtxt(folder() / "small/elephant.csv", delimiter=",")).float()
    rows = [table[table[:, 1] == bag] for bag in table[:, 1].unique()]
    return [
        ([rows[at][:, 2:] for at in part], [int(rows[at][:, 0].max()) for at in part]) for part in parts(200, 70, 70)
    ]


def proteins():
    """The 1,113 graphs of PROTEINS, as lists of `Data`."""
    from torch_geometric.data import Data

    lines = (list(map(int, line.split())) for line in (folder() / "small/PROTEINS.txt").read_text().splitlines())
    graphs = []
    for _ in range(next(lines)[0]):
        size, label = next(lines)
        nodes = [next(lines) for _ in range(size)]
        edges = torch.tensor([(at, other) for at, node in enumerate(nodes) for other in node[2:]]).T
        graphs.append(Data(torch.eye(3)[[node[0] for node in nodes]], edges, y=torch.tensor([label])))
    return [[graphs[at] for at in part] for part in parts(len(graphs), 513, 300)]
