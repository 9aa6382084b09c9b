import importlib

import numpy as np
import pytest
import torch

from focuskit import open_model
from focuskit_pointcloud.corruptions.space import rotation
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.methods.frame import axis_frame
from focuskit_pointcloud.ops import knn, pack, surface

DEMO = Demo()


def frame_of(clouds):
    points, packing = pack(clouds)
    return axis_frame(packing.unpack(surface(points, packing).thin.flatten(1)))


@pytest.mark.parametrize("name", ["chair", "sofa", "table"])
def test_the_frame_undoes_a_tilt(name):
    cloud = DEMO.split("test").elements[DEMO.classes.index(name)]
    turns = torch.tensor(np.stack([rotation(np.array(angles)) for angles in ([0.0, 0, 0], [0.3, -0.4, 0.2])])).float()
    assert (turns @ frame_of(cloud @ turns) - torch.eye(3)).abs().max() < 0.08


def test_a_shape_without_a_frame_is_left_alone():
    assert frame_of(torch.ones(1, 30, 3)).allclose(torch.eye(3)[None])


def test_only_a_clear_tilt_earns_a_second_look():
    chair = DEMO.split("test").elements[DEMO.classes.index("chair")]
    blobs = torch.randn(6, *chair.shape) / 3
    clouds = torch.cat([chair[None], (chair @ torch.tensor(rotation(np.array([0.3, -0.4, 0.2]))).float())[None], blobs])
    refocuser = open_model("default", "cpu").refocuser()
    first = refocuser.read(clouds, torch.ones(clouds.shape[:2], dtype=torch.bool))
    chosen, turned = refocuser.policy.correct(refocuser, clouds, first)
    assert (frame_of(blobs) - torch.eye(3)).abs().max() > 0.2
    assert chosen.tolist() == [False, True, *[False] * 6] and (turned[0] - chair).abs().max() < 0.1


def test_the_model_its_influence_and_its_policy_search_neighbours_once(monkeypatch):
    module, searches = importlib.import_module("focuskit_pointcloud.ops.surface"), []
    monkeypatch.setattr(module, "knn", lambda *given: searches.append(len(given[0])) or knn(*given))
    clouds = DEMO.split("test").elements[[DEMO.classes.index("chair")] * 2][:, :900] * torch.tensor([[[1]], [[0.9]]])
    result = open_model("default", "cpu").refocuser(policy="upright:9")(clouds)
    assert result.logits.equal(result.plain_logits) and sum(searches) == 1800


def test_the_default_policy_removes_stray_points_and_wins_accuracy_back():
    model, clean = open_model("default", "cpu"), DEMO.split("test")[:30]
    truth, damaged = model.labels_for(DEMO)[clean.labels], DEMO.corrupt(clean, "add_global", 5)
    before, after = model.refocuser()(clean.elements), model.refocuser()(damaged.elements)
    assert (after.focus > before.focus).all() and (after.verdict == 1).all()
    assert after.kept[damaged.damaged].float().mean() < 0.3 < 0.6 < after.kept[~damaged.damaged].float().mean()
    assert (after.logits.argmax(dim=1) == truth).sum() > (after.plain_logits.argmax(dim=1) == truth).sum()
