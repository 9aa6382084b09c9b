import numpy as np
import pytest
import torch

from focuskit import FocuskitError, Refocuser, Samples, open_model, pad, refocus_train
from focuskit.data.dataset import Dataset
from focuskit.evaluation.certify import certify
from focuskit.network.committee import Committee
from focuskit.refocus.steps import TrainingBatch
from focuskit_pointcloud.augment.wolfmix import mix
from focuskit_pointcloud.methods import STEPS, epic
from focuskit_pointcloud.methods.feature_space import FeatureFiltered
from focuskit_pointcloud.methods.recipes import METHODS, RECIPES, compose
from focuskit_pointcloud.methods.sampling import curves, patches
from focuskit_pointcloud.models import Compact, PointClassifier
from focuskit_pointcloud.ops import pack


class Tiny(PointClassifier):
    def __init__(self, classes=4):
        super().__init__()
        self.embed, self.head = torch.nn.Linear(3, 32), torch.nn.Linear(64, classes)

    def encode(self, points, packing):
        return self.embed(points).mul(3).sin()


class Rods(Dataset):
    """Ragged rods along x or along y."""

    title, classes = "rods", ("lying", "standing")

    def split(self, name):
        labels, random = torch.arange(24) % 2, torch.Generator().manual_seed(0)
        clouds = [torch.randn(40 + at, 3, generator=random) * (0.02 + torch.eye(3)[at % 2] / 2) for at in range(24)]
        points, mask = pad(clouds)
        return Samples(points, labels, mask)


def refocuser(module, name):
    return Refocuser(module.eval(), policy=name)


@pytest.mark.parametrize("name", ["most:50", "feature-space:50", "epic", "epic-refocus:50", "pointguard:8:60"])
def test_a_cloud_gives_the_same_alone_shuffled_or_in_a_ragged_batch(name):
    run, clouds = refocuser(Tiny(), name), [torch.randn(size, 3) for size in (600, 1, 7, 150)]
    together = run(*pad([cloud[torch.randperm(len(cloud))] for cloud in clouds]))
    torch.testing.assert_close(together.logits, torch.cat([run(cloud[None]).logits for cloud in clouds]))
    assert not torch.allclose(together.logits[0], together.plain_logits[0])


def test_most_and_least_are_complements_in_training_too():
    model, points = Tiny(), torch.randn(2, 100, 3)
    batch = TrainingBatch(points, torch.ones(2, 100, dtype=torch.bool), torch.eye(2))
    most, least = refocuser(model, "most:30")(points).kept, refocuser(model, "fixed:70")(points).kept
    assert torch.equal(most, ~least)
    assert torch.equal(STEPS["refocus-most"](30)(batch, Refocuser(model)).mask, most)
    assert torch.equal(STEPS["refocus-fixed"](70)(batch, Refocuser(model)).mask, least)


@torch.no_grad()
def test_without_neighbourhoods_feature_space_is_fixed_k():
    model, points = Tiny(), torch.randn(2, 100, 3)
    fixed, filtered = (refocuser(model, name)(points) for name in ("fixed:60", "feature-space:60"))
    assert torch.equal(fixed.kept, filtered.kept)
    torch.testing.assert_close(filtered.logits, fixed.logits)
    torch.testing.assert_close(FeatureFiltered(model, 60)(points), fixed.logits)


@torch.no_grad()
def test_a_filter_that_keeps_every_point_leaves_the_voters_as_they_are():
    model, points = Compact(3).eval(), torch.randn(2, 50, 3)
    torch.testing.assert_close(FeatureFiltered(model, 50).member_logits(points), model.member_logits(points))


def test_patches_are_nearest_and_curves_step_to_near_points():
    points, packing = pack(torch.randn(1, 200, 3))
    ranks, anchors = torch.cdist(points, points).argsort().argsort(), torch.tensor([[3, 70]])
    assert ranks[anchors.T, patches(points, packing, anchors, 50)[0][0]].tolist() == [list(range(50))] * 2
    walks = curves(points, packing, anchors, np.random.default_rng(0).random((512, 1, 2)))[0][0]
    assert walks.shape == (2, 200) and walks[:, 0].tolist() == [3, 70]
    assert ranks[walks[:, :-1], walks[:, 1:]].unique().tolist() == list(range(1, 20))


def test_each_member_gets_one_batch_and_refocusing_counts_four_of_sixteen():
    committee, calls = Committee(("refocus", *epic.MEMBERS), Tiny), []
    for at, (name, member) in enumerate(committee.members.items()):
        member.head.weight.data.zero_(), member.head.bias.data.copy_(torch.eye(4)[at])
        member.register_forward_hook(lambda _, given, __, name=name: calls.append((name, *given[0].shape[:2])))
    result = refocuser(committee, "epic-refocus")(torch.randn(2, 700, 3))
    assert calls == [("patch", 8, 512), ("curve", 8, 512), ("random", 8, 128), ("refocus", 2, 700)]
    assert result.logits.tolist() == [[0.25] * 4] * 2
    assert result.kept.sum(dim=1).tolist() == [600, 600]


def test_rsmix_mixes_targets_as_it_mixes_points():
    points, shares = torch.randn(4, 64, 3) / 4, []
    for _ in range(12):
        mixed = mix(TrainingBatch(points, torch.ones(4, 64, dtype=torch.bool), torch.eye(4)), None)
        shares.append(1 - mixed.targets.diagonal())
        torch.testing.assert_close(mixed.targets.sum(dim=1), torch.ones(4))
        moved = (mixed.elements != points).any(dim=2).float().mean(dim=1)
        torch.testing.assert_close(moved[shares[-1] > 0], shares[-1][shares[-1] > 0], atol=0.02, rtol=0)
    assert 0 < sum(share.any() for share in shares) < 12


def test_recipes_compose_in_any_order():
    paper = compose("paper")
    assert (paper.epochs, paper.batch_size, paper.learning_rate, paper.warmup) == (300, 64, 5e-4, 0)
    mixed = compose("wolfmix+paper")
    assert (mixed.epochs, mixed.steps) == (500, ("scale-shift", "pointwolf", "rsmix", "refocus"))
    assert compose("refocusing+paper+epic") == compose("paper+epic+refocusing")
    assert compose("default") == RECIPES["default"]
    assert compose("wolfmix").policy == RECIPES["default"].policy
    for name in ("epic+pointguard", "paper+default", "paper+nothing"):
        with pytest.raises(FocuskitError):
            compose(name)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_and_opens_again(method, tmp_path, monkeypatch):
    monkeypatch.setitem(open_model("default").modality.architectures, "tiny", Tiny)
    out, data = tmp_path / "model.safetensors", Rods()
    refocus_train(
        "tiny", data, out, recipe=f"{method}+wolfmix", epochs=10, batch_size=6, learning_rate=0.05, validation=0.3
    )
    model, test = open_model(out), data.split("test")
    assert torch.equal(model.refocuser()(test.elements, test.mask).logits.argmax(dim=1), test.labels)
    if "epic" in method:
        for member in model.network.module.members.values():
            assert torch.equal(member(test.elements, test.mask).argmax(dim=1), test.labels)
    if method == "pointguard":
        curve = certify(model, data, size=8, votes=300, limit=6).curve
        assert curve[0].accuracy == 1 and 1 < len(curve) < 8
