import pytest
import torch

from focuskit_pointcloud.attacks import PGD, PGDAdd
from focuskit_pointcloud.attacks.task import margin
from focuskit_pointcloud.defenses import defend


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def counted(model):
    victim, sizes = defend(model), []
    victim.register_forward_hook(lambda _module, _inputs, logits: sizes.append(len(logits)))
    return victim, sizes


def test_a_cloud_that_holds_gets_every_step_of_every_start_and_a_wrong_one_gets_none(toy):
    victim, sizes = counted(toy.model)
    labels = torch.tensor([0, 0])
    outcome = PGD(epsilon=1e-4, steps=3, restarts=2)(victim, toy.points[:2], labels)
    assert sizes == [2, *[1] * 8, 2]
    assert outcome.success.tolist() == [False, True]
    assert outcome.offsets[0].any() and not outcome.offsets[1].any()


def test_a_surrogate_is_pushed_far_past_its_boundary(toy):
    victim, attack = defend(toy.model), PGD(epsilon=0.2, steps=20, restarts=1)
    own = attack(victim, toy.points, toy.labels).points
    transferred = attack(victim, toy.points, toy.labels, surrogate=defend(toy.model)).points
    assert margin(victim(transferred), toy.labels).mean() < margin(victim(own), toy.labels).mean() - 0.5


def test_more_starts_never_leave_a_larger_margin(toy):
    victim = defend(toy.model)

    def margins(restarts):
        torch.manual_seed(0)
        attack = PGD(epsilon=0.01, steps=1, restarts=restarts)
        return margin(victim(attack(victim, toy.points, toy.labels).points), toy.labels)

    one, many = margins(1), margins(6)
    assert (many <= one).all() and (many < one).any()


def test_an_added_point_without_a_gradient_steps_back_to_the_cloud():
    slope = torch.tensor([[[0.0, 0, 0], [0, -2, 0]]])
    heading = PGDAdd().heading(slope, slope, torch.tensor([[[0.1, -0.1, 0.1], [0.1, 0.1, 0.1]]]))
    assert heading.tolist() == [[[-1, 1, -1], [0, 1, 0]]]
