import pytest
import torch

from focuskit import FocuskitError, Samples, open_model, refocus_train
from focuskit.modality import Model, installed
from focuskit.modality.checkpoint import read_checkpoint
from focuskit.refocus.presets import Gated
from focuskit_pointcloud.data.base import CloudDataset
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.models import PointNet


class Small(CloudDataset):
    title, classes = "small", Demo().classes

    def read(self, name):
        samples = Demo().split(name).sample(30, 0)
        return Samples(samples.elements[:, :48], samples.labels)


@pytest.fixture(scope="module")
def data():
    return Small()


def test_resuming_a_finished_run_leaves_its_model(data, tmp_path):
    out = tmp_path / "model.safetensors"
    refocus_train("pointnet", data, out, epochs=1, resume=True)
    finished = out.read_bytes()
    with pytest.raises(FocuskitError, match="no run to resume"):
        refocus_train("pointnet", data, out, epochs=1, resume=True, seed=1)
    assert out.read_bytes() == finished


def test_plain_training_of_an_ensemble_has_no_refocusing_member():
    recipe = installed()["pointcloud"].recipe
    assert recipe("epic+refocusing").plain() == recipe("epic")
    assert recipe("wolfmix").plain().steps == ("scale-shift", "pointwolf", "rsmix")


def test_calibration_sees_only_what_training_did_not(data, tmp_path, monkeypatch):
    trained, calibrated, calibrate = set(), set(), Model.calibrate

    def spy(batch, _):
        trained.update(batch.elements[:, 0, 0].tolist())
        return batch

    def spying(model, samples, *rest, **named):
        calibrated.update(samples.elements[:, 0, 0].tolist())
        return calibrate(model, samples, *rest, **named)

    monkeypatch.setattr(Model, "calibrate", spying)
    refocus_train("pointnet", data, tmp_path / "model", epochs=1, steps=[spy])
    assert calibrated and not calibrated & trained and len(calibrated | trained) == 30
    assert open_model(tmp_path / "model").refocuser().profile is not None


class Own(torch.nn.Module):
    def __init__(self, classes=10):
        super().__init__()
        self.body, self.head = torch.nn.Linear(3, 16), torch.nn.Linear(16, classes)

    def forward(self, points):
        return self.head(self.body(points).amax(dim=1))


def test_a_class_or_a_module_stands_for_an_architecture(data, tmp_path):
    for given, out in (("pointnet", "named"), (PointNet, "class")):
        refocus_train(given, data, tmp_path / out, epochs=1, policy=Gated(2))
    (named, card), (of_class, _) = read_checkpoint(tmp_path / "named"), read_checkpoint(tmp_path / "class")
    torch.testing.assert_close(of_class, named, atol=0, rtol=0)
    assert card.policy == "gated:2"
    module = Own()
    before = module.head.weight.clone()
    refocus_train(module, data, tmp_path / "own", epochs=1, influence="saliency", steps=[])
    weights, card = read_checkpoint(tmp_path / "own")
    assert card.architecture.endswith(":Own") and not weights["head.weight"].equal(before)
    assert module.head.weight.equal(before)
