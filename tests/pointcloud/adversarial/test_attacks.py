import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks import ATTACKS, Attack, Crafted, Task, build_attack
from focuskit_pointcloud.attacks.task import margin
from focuskit_pointcloud.defenses import defend
from focuskit_pointcloud.ops import dense

QUICK = {
    "pgd": {"steps": 15, "epsilon": 0.15},
    "pgd-add": {"steps": 20, "added": 16, "epsilon": 0.5},
    "shape-invariant": {"steps": 15},
    "ifgm": {"steps": 15, "step_size": 0.05},
    "minimal": {"steps": 40, "hausdorff_weight": 1},
    "smooth": {"steps": 15, "step_size": 0.05, "copies": 3},
    "gen3d-add": {"steps": 30, "step_size": 0.02, "added": 16, "weight": 1},
    "gen3d-pert": {"steps": 20, "step_size": 0.01},
    "advpc": {"steps": 20},
    "drop": {"dropped": 40, "rounds": 8},
    "knn": {"steps": 30, "step_size": 0.01},
    "geoa3": {"steps": 20, "rounds": 2, "weight": 1},
    "in-focus": {"steps": 25},
    "shape-invariant-query": {},
}
TARGETED = [name for name in QUICK if ATTACKS[name].can_target]


def test_every_attack_is_covered():
    assert {*QUICK, "none"} == set(ATTACKS)


@pytest.mark.parametrize(
    ("name", "targeted"), [*((name, False) for name in QUICK), *((name, True) for name in TARGETED)]
)
def test_attack_fools_the_model(toy, name, targeted):
    targets = (toy.labels + 1) % 4 if targeted else None
    outcome = build_attack(name, **QUICK[name])(defend(toy.model), toy.points, toy.labels, targets)
    answers = toy.model.network.module(outcome.points).argmax(dim=1)
    assert outcome.success.equal(answers == targets if targeted else answers != toy.labels)
    assert outcome.success.sum() >= (4 if targeted or name == "drop" else 6)


@pytest.mark.parametrize("name", QUICK)
def test_attack_stays_within_its_budget(toy, name):
    attack, clean = build_attack(name, **QUICK[name] | {"epsilon": 0.01}), toy.points[:2]
    points = attack(defend(toy.model), clean, toy.labels[:2]).points
    assert points.shape[1] == 64 + {"drop": -40, "gen3d-add": 16, "pgd-add": 16}.get(name, 0)
    norm = 2 if attack.norm == "point" else torch.inf
    away = torch.linalg.vector_norm(points[:, :, None] - clean[:, None], norm, dim=3)
    if name == "drop":
        assert (away.amin(dim=2) == 0).all()
        assert all(len(cloud.unique(dim=0)) == 24 for cloud in points)
    elif name.endswith("-add"):
        assert points[:, :64].equal(clean)
        assert 0 < away.amin(dim=2).max() <= 0.01 + 1e-6
    else:
        assert 0 < away.diagonal(dim1=1, dim2=2).max() <= 0.01 + 1e-6


def test_base_class_holds_a_careless_attack_to_its_budget(toy):
    class Careless(Attack):
        name = "careless"
        keep: int = 64

        def craft(self, task):
            return Crafted(torch.full((8, self.keep, 3), 9.0), torch.arange(self.keep).expand(8, -1))

    assert Careless(epsilon=0.1)(defend(toy.model), toy.points, toy.labels).points.allclose(toy.points + 0.1)
    with pytest.raises(FocuskitError, match="beyond its budget"):
        Careless(keep=60)(defend(toy.model), toy.points, toy.labels)


def one_at_a_time(victim, cloud, label, order, moves):
    """The protocol as the Refocusing paper's code runs it."""
    cloud, best, queries = cloud.clone(), torch.inf, 1
    if victim(cloud[None]).argmax() != label:
        return cloud, queries
    for point in order:
        for sign in (1, -1):
            trial, queries = cloud.clone(), queries + 1
            trial[point] += sign * moves[point]
            if (value := margin(victim(trial[None])[0], label)) < best - 1e-4:
                cloud, best = trial, value
                break
        if best < 0:
            break
    return cloud, queries


@pytest.mark.parametrize(("defense", "probes"), [("none", 1), ("none", 64), ("sor", 24), ("refocus:40", 64)])
def test_batched_queries_match_one_at_a_time(toy, defense, probes):
    victim, plain = defend(toy.model, defense), defend(toy.model)
    points, labels = toy.points[:4], torch.tensor([0, 1, 2, 0])
    attack = build_attack("shape-invariant-query", probes=probes, epsilon=0.1)
    outcome = attack(victim, points, labels, surrogate=plain)
    plan = attack.plan(Task(points, labels, None, victim, plain))
    clouds, queries = zip(
        *(one_at_a_time(victim, *row) for row in zip(points, labels, *plan, strict=True)), strict=True
    )
    assert outcome.queries.tolist() == list(queries)
    assert max(queries) > 5
    assert outcome.points.allclose(torch.stack(clouds), atol=1e-6)


def test_query_limit_is_exact(toy):
    attack = build_attack("shape-invariant-query", max_queries=7, epsilon=1e-3, probes=64)
    assert attack(defend(toy.model), toy.points, toy.labels).queries.tolist() == [7] * 8


def test_hiding_scores_stops_the_static_query_attack_but_not_the_adaptive(toy):
    attack, victim = build_attack("shape-invariant-query", probes=64), defend(toy.model, "label-only+sor")
    static = attack(victim, toy.points, toy.labels, surrogate=defend(toy.model))
    assert static.success.sum() < attack(victim, toy.points, toy.labels).success.sum()


def test_in_focus_attack_is_not_flagged(toy):
    outcome = build_attack("in-focus", steps=40)(defend(toy.model), toy.points, toy.labels)
    assert (outcome.success & (toy.model.refocuser()(outcome.points).verdict == 0)).sum() >= 7


def test_more_rounds_find_a_smaller_change(toy):
    def size(rounds):
        attack = build_attack("gen3d-pert", steps=25, step_size=0.01, rounds=rounds, weight=0.5)
        return attack(defend(toy.model), toy.points, toy.labels).offsets.norm()

    assert size(5) < 0.95 * size(1)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("fgsm", {}, "unknown attack"),
        ("ifgm", {"gamma": 1}, "no setting 'gamma'"),
        ("ifgm", {"epsilon": -1}, "epsilon"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(ValueError, match=message):
        build_attack(name, **settings)


@given(st.integers(0, 1000), st.integers(2, 40), st.integers(2, 40))
def test_distances_match_their_definitions(seed, first, second):
    random = torch.Generator().manual_seed(seed)
    a, b = torch.rand(2, first, 3, generator=random), torch.rand(2, second, 3, generator=random)
    squared = (a[:, :, None] - b[:, None]).square().sum(dim=3)
    there, back = squared.amin(dim=2), squared.amin(dim=1)
    assert dense.chamfer(a, b).allclose(there.mean(dim=1) + back.mean(dim=1), atol=1e-6)
    assert dense.hausdorff(a, b).allclose(torch.cat([there, back], dim=1).amax(dim=1), atol=1e-6)


def test_normals_of_a_sphere_point_outwards():
    sphere = torch.nn.functional.normalize(torch.randn(2, 1000, 3), dim=2)
    assert (dense.normals(sphere) * sphere).sum(dim=2).min() > 0.97


@pytest.mark.parametrize("axes", [(1, 1, 0), (1, 0, 0), (0, 0, 0)])
def test_normals_of_flat_clouds_are_unit_and_across_them(axes):
    found = dense.normals(torch.rand(1, 50, 3) * torch.tensor(axes))
    assert found.norm(dim=2).allclose(torch.ones(1, 50))
    assert (found * torch.tensor(axes)).abs().max() < 1e-4
