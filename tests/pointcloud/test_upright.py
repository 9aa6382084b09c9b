import numpy as np
import pytest
import torch

from focuskit import open_model
from focuskit_pointcloud.corruptions.geometry import rotation
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.models.frame import axis_frame, local_spread
from focuskit_pointcloud.ops import knn, pack

DEMO = Demo()


def frame_of(clouds):
    points, packing = pack(clouds)
    return axis_frame(local_spread(points, knn(points, packing, 20), packing), packing)


@pytest.mark.parametrize("name", ["chair", "sofa", "table"])
def test_the_frame_undoes_a_tilt(name):
    cloud = DEMO.split("test").elements[DEMO.classes.index(name)]
    turns = torch.tensor(np.stack([rotation(np.array(angles)) for angles in ([0.0, 0, 0], [0.3, -0.4, 0.2])])).float()
    assert (turns @ frame_of(cloud @ turns) - torch.eye(3)).abs().max() < 0.08


def test_a_shape_without_a_frame_is_left_alone():
    assert frame_of(torch.ones(1, 30, 3)).allclose(torch.eye(3)[None])


def test_the_default_policy_removes_stray_points_and_wins_accuracy_back():
    model, clean = open_model("default", "cpu"), DEMO.split("test")[:30]
    truth, damaged = model.labels_for(DEMO)[clean.labels], DEMO.corrupt(clean, "add_global", 5)
    before, after = model.refocuser()(clean.elements), model.refocuser()(damaged.elements)
    assert (after.focus > before.focus).all() and (after.verdict == 1).all()
    assert after.kept[damaged.damaged].float().mean() < 0.3 < 0.6 < after.kept[~damaged.damaged].float().mean()
    assert (after.logits.argmax(dim=1) == truth).sum() > (after.plain_logits.argmax(dim=1) == truth).sum()
