import json
from pathlib import Path

import pytest
import torch

from focuskit.data.samples import Samples
from focuskit.evaluation.analyze import analyze
from focuskit_pointcloud.attacks import PGD, run
from focuskit_pointcloud.attacks.result import AttackFigures, AttackResult
from focuskit_pointcloud.attacks.run import run_attack

WEAK = {"steps": 4, "step_size": 0.04}


@pytest.mark.parametrize(
    ("attack", "settings", "defense", "targeted"),
    [("ifgm", WEAK, "none", False), ("ifgm", WEAK, "srs", True), ("drop", {"dropped": 30, "rounds": 3}, "sor", False)],
)
def test_saved_clouds_reproduce_the_success_rate(toy, tmp_path, attack, settings, defense, targeted):
    path = tmp_path / "clouds.h5"
    first = run_attack(toy.model, toy.data, attack, defense, settings=settings, targeted=targeted, save=path, limit=7)
    again = run_attack(toy.model, path, "none", defense)
    assert [(row.after, row.target) for row in again.clouds] == [(row.after, row.target) for row in first.clouds]
    assert again.success_rate == first.success_rate
    if defense == "none":
        assert 0 < first.success_rate == pytest.approx(1 - analyze(toy.model, path).plain.clean_accuracy)


def test_a_broken_run_goes_on_to_the_same_result(toy, monkeypatch):
    def go():
        return run_attack(toy.model, toy.data, "ifgm", "srs", settings=WEAK, adaptive=True, draws=2)

    whole, measure, calls = go(), run.measure, []

    def breaking(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(run, "measure", breaking)
    with pytest.raises(KeyboardInterrupt):
        go()
    assert go() == whole
    assert len(calls) == 3


def test_a_run_with_a_users_own_filter_is_not_resumed(toy, monkeypatch):
    def keep_all(points):
        return torch.ones(len(points), dtype=torch.bool)

    measure, calls = run.measure, []

    def breaking(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(run, "measure", breaking)
    with pytest.raises(KeyboardInterrupt):
        run_attack(toy.model, toy.data, "none", keep_all)
    assert run_attack(toy.model, toy.data, "none", keep_all).defense.endswith("keep_all")
    assert len(calls) == 4


def test_rows_hold_the_flag_of_all_detectors(toy):
    attack = PGD(epsilon=0.4, steps=1, restarts=1)
    result = run_attack(toy.model, toy.data, attack)
    assert any(row.flagged_after and row.verdict_after == 0 for row in result.clouds)
    assert all(bool(row.reasons) == row.flagged_after for row in result.clouds)
    assert result.detection_rate > 0.5 > result.false_alarm_rate


def test_a_file_from_before_the_joint_flag_is_flagged_by_its_verdicts():
    stored = json.loads((Path(__file__).parents[2] / "formats" / "v1" / "attack.json").read_text())
    stored["clouds"][0] |= {"verdict_before": 0, "verdict_after": -1, "score_after": -2.576}
    row = AttackResult.model_validate(stored).clouds[0]
    assert (row.flagged_before, row.flagged_after, row.dropped) == (False, True, None)
    assert row.joint_p_value_after == pytest.approx(0.01, abs=1e-4)


def test_clouds_of_mixed_sizes_keep_their_order(toy, tmp_path):
    class Ragged(type(toy.data)):
        def read(self, name):
            return Samples(toy.points, toy.labels, torch.arange(64) < torch.tensor([64, 50] * 4)[:, None])

    result = run_attack(toy.model, Ragged(), "ifgm", settings=WEAK, save=tmp_path / "a.h5", views=2)
    assert [row.label for row in result.clouds] == toy.labels.tolist()
    assert max(row.moved for row in result.clouds[1::2]) == 50
    assert run_attack(toy.model, tmp_path / "a.h5", "none").success_rate == result.success_rate
    assert list(result.views) == [0, 1]


def test_adaptive_attack_beats_the_static_one_on_a_filter(toy):
    settings = {"steps": 30, "step_size": 0.01}
    static, adaptive = (
        run_attack(toy.model, toy.data, "gen3d-pert", "srs:0.1+sor", settings=settings, adaptive=each, draws=4)
        for each in (False, True)
    )
    assert adaptive.success_rate > static.success_rate


def test_summary_counts_clean_errors_apart(toy):
    row = run_attack(toy.model, toy.data, "none", limit=1).clouds[0]
    wrong = row.model_copy(update={"before": row.label + 1, "success": True, "l2": 100.0})
    turned = row.model_copy(update={"success": True, "l2": 2.0, "flagged_after": True, "joint_p_value_after": 0.0})
    summary = AttackFigures.of([row, row, wrong, turned])
    assert (summary.success_rate, summary.success_rate_correct, summary.clean_accuracy) == (0.5, 1 / 3, 0.75)
    assert (summary.l2, summary.detection_rate, summary.detection_auroc) == (2.0, 1.0, 1.0)


def test_command_writes_json(cli, tmp_path):
    path = tmp_path / "result.json"
    done = cli(
        *("attack", "--data", "demo", "--attack", "shape-invariant-query", "--defense", "refocus:600"),
        *("--set", "max_queries=3", "--limit", 2, "--json", path),
    )
    assert done.code == 0 and "queries" in done.out
    assert 0 <= json.loads(path.read_text())["success_rate"] <= 1
    assert 1 <= AttackResult.model_validate_json(path.read_text()).queries <= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--attack", "drop", "--targeted"), "no targeted form"),
        (("--attack", "ifgm", "--set", "steps"), "NAME=VALUE"),
        (("--attack", "ifgm", "--set", "steps=many"), "steps"),
        (("--attack", "ifgm", "--defense", "sor:1:2:3"), "expected sor:K:ALPHA"),
        (("--attack", "ifgm", "--save", "clouds.txt"), ".h5"),
    ],
)
def test_command_refuses_bad_input_in_one_line(cli, arguments, message):
    done = cli("attack", "--data", "demo", *arguments)
    assert done.code == 1 and message in done.err and done.err.count("\n") == 1
