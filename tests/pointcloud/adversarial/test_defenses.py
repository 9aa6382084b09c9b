import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional

from focuskit.loading import open_data, open_model
from focuskit.modality import Model
from focuskit.network import Network
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks import build_attack
from focuskit_pointcloud.attacks.task import margin
from focuskit_pointcloud.defenses import DEFENSES, Defense, Trained, defend
from focuskit_pointcloud.defenses.lpf import LowPass
from focuskit_pointcloud.defenses.punet import load_punet
from focuskit_pointcloud.methods.filters import inliers
from focuskit_pointcloud.ops.dense import chamfer, gaps
from focuskit_pointcloud.ops.sampling import resample

SPECS = [
    *(name for name in DEFENSES if name != "causalpc"),
    "causalpc:2:2",
    "refocus",
    "srs",
    "sor",
    "median-or",
    "turn",
    "refocus:40",
    "srs:0.1+sor+refocus+at",
]


def sphere(clouds, size):
    return functional.normalize(torch.randn(clouds, size, 3), dim=2)


def everything(points):
    return torch.ones(points.shape[:2], dtype=torch.bool)


@pytest.mark.parametrize("spec", SPECS)
def test_defense_has_a_gradient_ignores_padding_and_spares_the_model(toy, spec):
    weights = [weight.clone() for weight in toy.model.network.module.parameters()]
    victim = defend(toy.model, spec, toy.data, fit_steps=2)
    points, mask = toy.points.clone().requires_grad_(), (torch.arange(64) < 56).expand(8, -1)
    (slope,) = torch.autograd.grad(victim(points)[:, 0].sum(), points)
    assert slope.isfinite().all() and (slope.abs().sum(dim=(1, 2)) > 0).all()
    answers = []
    for filler in (0.0, 5.0):
        torch.manual_seed(1)
        answers.append(victim(toy.points.masked_fill(~mask[..., None], filler), mask))
    assert answers[0].allclose(answers[1], atol=1e-4)
    assert victim.random != victim(toy.points).equal(victim(toy.points))
    assert all(
        a.equal(b) and b.requires_grad for a, b in zip(weights, toy.model.network.module.parameters(), strict=True)
    )


@pytest.mark.parametrize("spec", ["sor+refocus", "gvg", "causalpc:1:1", "pagn", "focus-at"])
def test_defenses_wrap_a_foreign_module(toy, spec):
    class Own(nn.Module):
        def __init__(self):
            super().__init__()
            self.lift, self.out = nn.Conv1d(3, 8, 1), nn.Linear(8, 4)

        def forward(self, x):
            return self.out(self.lift(x).amax(dim=2))

    network = Network(Own(), "lift", input_channels="first")
    card = toy.model.card.model_copy(update={"panel": None})
    logits = defend(Model("own", network, card, toy.model.modality), spec, toy.data, fit_steps=1)(toy.points[:2])
    assert logits.shape == (2, 4) and logits.isfinite().all()


def test_a_causalpc_fit_that_does_harm_is_redone_at_a_lower_rate(toy):
    wild, calm, fresh = (defend(toy.model, "causalpc:1:1", fit_steps=0) for _ in range(3))
    wild.learning_rate, calm.learning_rate = 1.0, 1e-6
    for victim in (wild, calm):
        victim.fit(toy.data.split("train"), 1)
    moved = max((one - other).abs().max() for one, other in zip(wild.parameters(), fresh.parameters(), strict=True))
    assert (wild.learning_rate, calm.learning_rate) == (0.1, 1e-6) and 0 < moved <= 0.1


def test_unfitted_causalpc_keeps_the_default_models_answer():
    model = open_model("default")
    points = open_data("demo", model.modality).split("test").elements[:2]
    victim = defend(model, "causalpc:1:1", fit_steps=0)
    pairs = torch.cat([points[:, :256], points], dim=1)
    assert victim._classify(pairs, 256).allclose(defend(model)(pairs), atol=1e-5)


def test_sor_matches_its_definition():
    points = torch.rand(3, 80, 3)
    values = torch.cdist(points.double(), points.double()).square().topk(3, largest=False).values[..., 1:].mean(dim=2)
    expected = values <= values.mean(dim=1, keepdim=True) + 1.1 * values.std(dim=1, keepdim=True)
    assert inliers(points, everything(points)).equal(expected)


def test_a_far_point_hides_a_near_one_from_sor_but_not_from_the_median(toy):
    points = sphere(1, 500)
    points[0, 0] *= 1.4
    points[0, 1] *= 20
    kept = [defend(toy.model, spec).kept(points, everything(points))[0, :2].tolist() for spec in ("sor", "median-or")]
    assert kept == [[True, False], [False, False]]


def test_srs_drops_the_papers_counts(toy):
    points = torch.rand(1, 1024, 3)
    assert [int(defend(toy.model, f"srs:{share}").kept(points, everything(points)).sum()) for share in (0.3, 0.5)] == [
        717,
        512,
    ]


@pytest.mark.parametrize(
    ("spec", "policy"),
    [
        ("refocus", "adaptive"),
        ("refocus:40", "fixed:40"),
        ("policy", None),
        ("sor+refocus", "sor+refocus"),
        ("fixed:40", "refocus:40"),
    ],
)
def test_refocus_matches_the_refocuser(toy, spec, policy):
    expected = toy.model.refocuser(policy=policy)(toy.points).logits
    assert defend(toy.model, spec)(toy.points).allclose(expected, atol=1e-5)


def test_low_pass_recovers_harmonics_and_flattens_a_spike():
    low_pass = LowPass(8, 1e6)
    assert (low_pass.synthesis @ low_pass.analysis).allclose(torch.eye(81), atol=1e-4)
    points = sphere(1, 1000)
    points = torch.cat([points, -points], dim=1)
    points[0, 0] = 2 * low_pass.nodes[300]
    moved, kept = low_pass(points, everything(points))
    assert kept[0, 0] and moved[0, 0].norm() < 1.4
    assert moved[kept].norm(dim=1).median() == pytest.approx(1, abs=0.02)
    assert len(moved[kept].round(decimals=4).unique(dim=0)) >= kept.sum() - 72  # each pole is 36 nodes


def test_resample_uses_all_valid_points_before_repeating():
    points = torch.arange(10.0)[None, :, None].expand(1, 10, 3)
    counts = resample(points, 14, (torch.arange(10) >= 4)[None])[0, :, 0].long().bincount()
    assert counts[:4].sum() == 0 and sorted(counts[4:].tolist()) == [2, 2, 2, 2, 3, 3]


def test_shipped_upsampler_fills_gaps_in_the_surface():
    points, truth = sphere(1, 1024) * 0.6, sphere(1, 4096) * 0.6
    dense = load_punet()(points)
    assert dense.shape == (1, 4096, 3)
    assert chamfer(dense, truth) < chamfer(points, truth)


def test_public_upsampler_loads_and_stays_on_the_surface(test_data):
    points = sphere(1, 1024) * 0.6
    dense = load_punet(test_data / "checkpoints" / "pu-in_1024-up_4.pth")(points)
    assert (dense.norm(dim=2) - 0.6).abs().mean() < 0.02
    assert gaps(points, dense).mean() < 0.03**2


def test_adversarial_training_widens_the_margin_under_attack(toy):
    def attacked_margin(spec):
        victim, samples = defend(toy.model, spec, toy.data, fit_steps=60), toy.data.split("train")
        outcome = build_attack("ifgm", steps=5, step_size=0.06)(victim, samples.elements, samples.labels)
        return margin(victim(outcome.points), samples.labels).mean()

    assert attacked_margin("at:2:0.3") > attacked_margin("none") + 0.1


def test_gvg_drops_a_far_point(toy):
    points = toy.points.clone()
    points[:, 0] *= 3
    kept = defend(toy.model, "gvg", toy.data, fit_steps=60).kept(points, everything(points))
    assert not kept[:, 0].any() and kept.float().mean() > 0.85


def test_fitting_is_cached(toy, monkeypatch):
    first = defend(toy.model, "at", toy.data, fit_steps=2)(toy.points)
    assert not first.equal(defend(toy.model)(toy.points))
    monkeypatch.setattr(Trained, "fit", None)
    assert defend(toy.model, "srs:0+at", toy.data, fit_steps=2)(toy.points).allclose(first, atol=1e-6)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sorr", "unknown defense"),
        ("srs:1", "share"),
        ("refocus:0.5", "whole number"),
        ("lpf:1000", "degree"),
        ("causalpc+sor", "before it"),
        ("sor+label-only", "first"),
        ("at", "needs a data set"),
    ],
)
def test_bad_defenses_are_refused(toy, spec, message):
    with pytest.raises(FocuskitError, match=message):
        defend(toy.model, spec)


def test_a_file_without_weights_is_refused(tmp_path):
    (path := tmp_path / "notes.pth").write_text("hello")
    with pytest.raises(FocuskitError, match="is not a checkpoint"):
        load_punet(path)


class Shrunk(Defense):
    def __init__(self, inner, factor=0.5):
        super().__init__(inner)
        self.factor = factor

    def forward(self, points, mask=None):
        return self.inner(self.factor * points, mask)


def test_a_defense_of_ones_own_is_taken_as_a_class_or_by_name(toy, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(Shrunk=Shrunk))
    plain = defend(toy.model)
    assert defend(toy.model, Shrunk)(toy.points).equal(plain(0.5 * toy.points))
    assert defend(toy.model, "mine:Shrunk:2")(toy.points).equal(plain(2 * toy.points))
    upper = defend(toy.model, [lambda points: points[:, 1] > 0, Shrunk])
    assert upper.kept(toy.points, everything(toy.points)).equal(toy.points[..., 1] > 0)
