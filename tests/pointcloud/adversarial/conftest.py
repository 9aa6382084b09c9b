"""A small classifier of four shapes, for the tests of attacks and defenses."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn

from focuskit.data.samples import Samples
from focuskit.modality import Model
from focuskit.modality.checkpoint import ModelCard
from focuskit.network import Network
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks.learning import minimise
from focuskit_pointcloud.data.base import CloudDataset
from focuskit_pointcloud.modality import PointClouds
from focuskit_pointcloud.models import PointClassifier

POINTS = 64


class Tiny(PointClassifier):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 48))
        self.head = nn.Sequential(nn.Linear(96, 32), nn.ReLU(), nn.Linear(32, 4))

    def encode(self, points, packing):
        return self.embed(points)


class Ellipsoids(CloudDataset):
    title, classes, suite = "ellipsoids", ("ball", "x", "y", "z"), ()

    def read(self, name):
        random = torch.Generator().manual_seed(len(name))
        labels = torch.arange(128 if name == "train" else 8) % 4
        axes = torch.cat([torch.full((1, 3), 0.6), 0.6 + 0.15 * torch.eye(3)])[labels, None]
        return Samples(
            axes * nn.functional.normalize(torch.randn(len(labels), POINTS, 3, generator=random), dim=2), labels
        )


@pytest.fixture(scope="session")
def toy():
    data = Ellipsoids()
    with seeded(torch.device("cpu"), 0):
        module = Tiny()

        def loss(points, labels):
            return nn.functional.cross_entropy(module(points), labels, label_smoothing=0.2)

        minimise(loss, module.parameters(), data.split("train"), 200, 1e-2)
    card = ModelCard(
        modality="pointcloud", architecture="tiny", classes=list(data.classes), convention={"points": POINTS}
    )
    model = Model("tiny", Network(module.eval()), card, PointClouds())
    model.calibrate(data.split("train"))
    test = data.split("test")
    assert module(test.elements).argmax(dim=1).equal(test.labels)
    return SimpleNamespace(model=model, data=data, points=test.elements, labels=test.labels)
