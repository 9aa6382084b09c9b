import json
import subprocess
import sys

import pytest
import safetensors.torch
import torch

import focuskit
from focuskit.export import corrupt
from focuskit.modality.checkpoint import read_checkpoint
from focuskit.results.analysis import Analysis
from focuskit_pointcloud import load_model
from focuskit_pointcloud.corruptions import CORRUPTIONS


@pytest.mark.parametrize("command", [[], ["analyze"], ["refocus-train"], ["data"]])
def test_help_imports_nothing_heavy_and_nothing_for_the_network(command):
    """What is imported decides the start-up time; `benchmarks/speed/everything.py` holds the seconds."""
    arguments = [sys.executable, "-X", "importtime", "-m", "focuskit", *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Usage" in done.stdout and "typer" in imported
    assert not imported & {"torch", "numpy", "numba", "requests", "pooch", "http.client"}


def test_every_public_name_resolves():
    assert all(getattr(focuskit, name).__doc__ for name in focuskit.__all__)


def test_analyze_is_seeded_and_drops_no_sample(cli, tmp_path):
    for name in "ab":
        result = cli("analyze", "--data", "demo", "--limit", 3, "--json", tmp_path / name)
    assert result.code == 0 and all(word in result.out for word in ("add_local", "demo shapes"))
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()
    analysis = Analysis.model_validate_json((tmp_path / "a").read_text())
    assert analysis.samples == 36 * 3 and {len(each.refocused) for each in analysis.sets} == {3}
    assert analysis.refocused.mce is None and "mCE" not in result.out


def test_train_calibrate_corrupt_and_analyze(cli, tmp_path):
    trained, calibrated, suite = tmp_path / "trained", tmp_path / "calibrated", tmp_path / "suite"
    assert cli("refocus-train", "--data", "demo", "--out", trained, "--epochs", 1, "--limit", 6).code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["trained"]
    arguments = "--model", trained, "--data", "demo", "--out", calibrated, "--limit", 3, "--influence", "feature-sum"
    assert cli("calibrate", *arguments).code == 0
    card = read_checkpoint(calibrated)[1]
    assert (
        set(card.profiles) == {card.recipe.influence, "feature-sum"}
        and card.influence == "feature-sum"
        and card.recipe.epochs == 1
    )
    assert load_model(calibrated)(torch.randn(2, 50, 3)).shape == (2, 10)
    assert cli("corrupt", "--data", "demo", "--out", suite, "--limit", 2, "--corruption", "lidar").code == 0
    stored, direct = focuskit.analyze(trained, suite), focuskit.analyze(trained, "demo", limit=2, corruptions=["lidar"])
    assert stored.sets == direct.sets


def test_training_starts_from_the_weights_of_init(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    focuskit.refocus_train("compact", "demo", first, limit=3, epochs=1)
    focuskit.refocus_train("compact", "demo", second, init=first, limit=3, epochs=1, seed=1, learning_rate=1e-9)
    (before, _), (after, card) = read_checkpoint(first), read_checkpoint(second)
    assert after["embed.linear.weight"].allclose(before["embed.linear.weight"], atol=1e-6)
    assert card.trained_on.endswith("starting from first")
    with pytest.raises(focuskit.FocuskitError, match="does not fit PointNet"):
        focuskit.refocus_train("pointnet", "demo", second, init=first)


def test_a_named_influence_is_also_trained_with(tmp_path):
    training = focuskit.refocus_train("compact", "demo", tmp_path / "model", limit=3, epochs=1, influence="feature-sum")
    assert training.recipe.training_influence == "feature-sum"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("analyze --data nowhere", "'nowhere'"),
        ("analyze --data demo --model nothing", "no model 'nothing'"),
        ("analyze --data demo --corruption fog", "unknown corruption 'fog'"),
        ("analyze --data demo --influence guess", "unknown influence 'guess'"),
        ("analyze --data demo --influence integrated-gradients:0", "steps from 2"),
        ("analyze --data demo --device abacus", "'abacus' is not available"),
        ("analyze --data demo --device meta", "'meta' is not available"),
        ("analyze --data demo --false-alarm 2", "false_alarm"),
        ("analyze --data demo --json .", "is a folder"),
        ("refocus-train --data demo --out x --arch mlp", "unknown architecture 'mlp'"),
        ("refocus-train --data demo --out x --limit 1", "at least 2 samples"),
        ("refocus-train --data demo --out x --json x", "--json would overwrite x"),
        ("refocus-train --data demo --out x --epochs 0", "needs a model to start from"),
        ("calibrate --data demo --out x --json x", "--json would overwrite x"),
        ("certify --data demo --model x --json x", "--json would overwrite x"),
        ("data verify modelnet40", "is not in"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments.split())
    assert result.code == 1 and cause in result.err and result.err.count("\n") == 1
    assert not any(tmp_path.iterdir())


def test_checkpoints_of_a_later_format_or_with_other_keys_are_refused(tmp_path):
    focuskit.open_model("default").save(path := tmp_path / "model")
    weights, card = read_checkpoint(path)
    safetensors.torch.save_file(weights, tmp_path / "later", {"focuskit": json.dumps({"version": 99})})
    with pytest.raises(focuskit.FocuskitError, match="format version 99"):
        load_model(tmp_path / "later")
    del weights["embed.linear.weight"]
    safetensors.torch.save_file(weights, tmp_path / "part", {"focuskit": card.model_dump_json()})
    with pytest.raises(focuskit.FocuskitError, match=r"missing: embed\.linear\.weight"):
        load_model(tmp_path / "part")


def test_an_interrupted_corrupt_leaves_its_folder_empty(tmp_path, monkeypatch):
    def interrupt(samples, level, random):
        raise KeyboardInterrupt

    monkeypatch.setitem(CORRUPTIONS, "jitter", interrupt)
    with pytest.raises(KeyboardInterrupt):
        corrupt("demo", tmp_path / "out", corruptions=["scale", "jitter"], limit=1)
    assert not any((tmp_path / "out").iterdir())
