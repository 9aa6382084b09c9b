"""Each entry of the gallery gives a trained model, held-out data and test data, in the forms that its users have.

The weights are kept in the folder FOCUSKIT_GALLERY, if that is set. `QUICK` cuts training and data down to seconds.
"""

import os
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.gallery import data, others, points
from benchmarks.gallery.vision import import_timm
from focuskit.network.weights import read_weights

QUICK = False
_TESTED = 500


def few(part, count=12):
    """A tuple of tensors, or a list of samples, cut down if `QUICK` is on."""
    if not QUICK:
        return part
    return tuple(each[:count] for each in part) if isinstance(part, tuple) else part[:count]


def trained(name, build, batches, epochs, loss, rate=5e-3):
    """The model after its last epoch. `loss(model, batch)` is minimised."""
    torch.manual_seed(0)
    model, folder = build(), None if QUICK else os.environ.get("FOCUSKIT_GALLERY")
    path = None if folder is None else Path(folder, f"{name}.pth")
    if path is not None and path.is_file():
        model.load_state_dict(read_weights(path))
        return model.eval()
    epochs, optimiser = 1 if QUICK else epochs, torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=epochs * len(batches) + 4)
    for _ in range(epochs):
        for batch in batches:
            optimiser.zero_grad()
            loss(model, batch).backward()
            optimiser.step()
            schedule.step()
    if path is not None:
        torch.save(model.state_dict(), path)
    return model.eval()


def cross_entropy(model, batch):
    output = model(*batch[:-1])
    return functional.cross_entropy(output[0] if isinstance(output, tuple) else output, batch[-1], ignore_index=-1)


def classifier(name, build, sets, epochs, batch_size=32):
    """An entry whose three parts are tuples of tensors, the labels last."""
    train, held_out, test = (few(tuple(part)) for part in sets)
    loader = DataLoader(TensorDataset(*train), batch_size, shuffle=True, drop_last=len(train[0]) > batch_size)
    return trained(name, build, loader, epochs, cross_entropy), held_out, tuple(each[-_TESTED:] for each in test)


def ten_classes(size, channels_first=False):
    sets = data.modelnet(size, data.MODELNET10)
    return [(clouds.mT if channels_first else clouds, labels) for clouds, labels in sets]


def pointnet2():
    return classifier("pointnet2", partial(points.PointNetPlusPlus, 10), ten_classes(256, True), 4)


def pointmlp():
    return classifier("pointmlp", partial(points.PointMLP, 10), ten_classes(256, True), 4)


def transformer(name, cls):
    """Attention is slow to train on a CPU, so it learns on a quarter of the points that it is used on."""
    sets = [ten_classes(128)[0], *ten_classes(512)[1:]]
    return classifier(name, partial(points.PointTransformer, 10, cls=cls), sets, 5)


def cls_transformer():
    return transformer("cls", cls=True)


def mean_transformer():
    return transformer("mean", cls=False)


def normals():
    return classifier("normals", partial(points.WithNormals, 4), data.with_normals(), 8)


def segmentation():
    return classifier("segmentation", partial(points.Segmenter, 5), data.sweeps(12 if QUICK else 200), 8)


def series():
    return classifier("series", partial(others.series_net, 2), data.gun_point(), 150, batch_size=16)


def public_pointnet():
    """The checkpoint has seen all of the training split, so a part of the test split is held out."""
    model, (clouds, labels) = points.PublicPointNet(), data.modelnet(512)[2]
    model.load_state_dict(read_weights(data.folder() / "checkpoints/pointnet_learning3d.t7"))
    held_out, rest = data.parts(len(labels), 200)
    return model.eval(), *(few((clouds[rows], labels[rows])) for rows in (held_out, rest[-_TESTED:]))


def timm_resnet():
    timm = import_timm()
    model = timm.create_model("test_resnet" if QUICK else "resnet18.a1_in1k", pretrained=not QUICK)
    return model.eval(), *(data.photos(30, 32) if QUICK else data.photos(300, 128))[1:]


def bags():
    train, held_out, test = map(few, data.elephant())

    def loss(model, batch):
        logits = torch.cat([model(bag) for bag, _ in batch])
        return functional.binary_cross_entropy_with_logits(logits, torch.tensor([float(label) for _, label in batch]))

    loader = DataLoader(list(zip(*train, strict=True)), 8, shuffle=True, collate_fn=list)
    return trained("bags", partial(others.BagAttention, 230), loader, 20, loss), held_out, test


def pyg_clouds():
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader

    from benchmarks.gallery.graphs import CloudNet

    def loss(model, batch):
        return functional.cross_entropy(model(batch), batch.y)

    sets = ([Data(pos=pos, y=y) for pos, y in zip(*few(part), strict=True)] for part in ten_classes(256))
    train, held_out, test = sets
    model = trained("pyg_clouds", partial(CloudNet, 10), DataLoader(train, 32, shuffle=True), 3, loss)
    return model, DataLoader(held_out, 32), DataLoader(test[-_TESTED:], 32)


def pyg_graphs():
    from torch_geometric.loader import DataLoader

    from benchmarks.gallery.graphs import Gin

    def loss(model, batch):
        return functional.cross_entropy(model(batch.x, batch.edge_index, batch.batch), batch.y)

    train, held_out, test = map(few, data.proteins())
    model = trained("pyg_graphs", partial(Gin, 3, 2), DataLoader(train, 32, shuffle=True), 25, loss)
    return model, DataLoader(held_out, 32), DataLoader(test, 32)
