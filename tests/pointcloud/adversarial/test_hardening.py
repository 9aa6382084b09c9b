import copy

import pytest
import torch
from torch.nn import functional

from focuskit import FocuskitError, Refocuser
from focuskit.refocus.steps import TrainingBatch
from focuskit.training.loop import train
from focuskit_pointcloud.attacks import PGD
from focuskit_pointcloud.defenses import defend
from focuskit_pointcloud.methods.hardening import TrainOnAttacked, thin
from focuskit_pointcloud.methods.recipes import compose
from focuskit_pointcloud.models.compact import Compact


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def batch_of(points, labels, progress=1.0):
    mask = torch.ones(points.shape[:2], dtype=torch.bool)
    return TrainingBatch(points, mask, functional.one_hot(labels, 4).float(), progress)


@pytest.mark.parametrize(("progress", "bound"), [(0.05, 0.01), (0.2, 0.04), (0.9, 0.04)])
def test_the_bound_rises_over_the_first_fifth_of_the_run(toy, progress, bound):
    batch = TrainOnAttacked(0.04, share=1)(batch_of(toy.points, toy.labels, progress), toy.model.refocuser())
    assert (batch.elements - toy.points).abs().max() == pytest.approx(bound, abs=1e-6)


def test_the_attack_leaves_the_network_as_it_was(toy):
    module = Compact(4).train()
    before = copy.deepcopy(module.state_dict())
    TrainOnAttacked(steps=1, share=1)(batch_of(toy.points, toy.labels), Refocuser(module))
    assert module.training and all(weight.grad is None for weight in module.parameters())
    assert all(before[name].equal(value) for name, value in module.state_dict().items())


def test_thinning_leaves_some_clouds_whole(toy):
    clouds = toy.data.split("train")
    sizes = thin(batch_of(clouds.elements, clouds.labels), toy.model.refocuser()).mask.sum(dim=1)
    assert 0.15 < (sizes == 64).float().mean() < 0.45
    assert 16 <= sizes.min() < sizes[sizes < 64].max() <= 51


def test_adversarial_training_resists_pgd_where_plain_training_does_not(toy):
    def fooled(*steps):
        module = copy.deepcopy(toy.model.network.module).requires_grad_()
        changes = {"epochs": 25, "batch_size": 16, "steps": steps, "learning_rate": 0.01}
        recipe = compose("hardened").model_copy(update=changes)
        train(Refocuser(module, policy="none"), toy.data.split("train"), recipe, steps=toy.model.modality.steps)
        clouds = toy.data.split("train")[:32]
        return PGD(epsilon=0.04, steps=20)(defend(module), clouds.elements, clouds.labels).success.sum()

    assert fooled("pgd:0.04") + 8 <= fooled()


def test_the_recipe_keeps_its_attack_last_or_refuses():
    assert compose("wolfmix+hardened").steps == ("scale-shift", "pointwolf", "rsmix", "thin", "pgd")
    with pytest.raises(FocuskitError, match="does not combine with refocusing"):
        compose("hardened+refocusing")
    with pytest.raises(FocuskitError, match="the bound"):
        TrainOnAttacked(epsilon=-1)
