import importlib
import sys

import pytest


@pytest.fixture
def reproduce(monkeypatch, capsys, tmp_path):
    script = importlib.import_module("benchmarks.accuracy.reproduce")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["reproduce.py", *map(str, arguments), "--out", str(tmp_path / "results")])
        script.main()
        return capsys.readouterr().out

    return run


def test_a_row_runs_once_and_the_others_say_not_run(reproduce, tmp_path):
    row = "run", "compact/most", "--data", "demo", "--training-clouds", 4, "--clouds", 1, "--device", "cpu"
    assert "compact/most: " in reproduce(*row, "--epochs", 1)
    assert reproduce(*row, "--epochs", 1) == ""
    with pytest.raises(SystemExit, match="another budget"):
        reproduce(*row, "--epochs", 2)
    lines = {line.split("`")[1]: line for line in reversed(reproduce("table").splitlines()) if "`" in line}
    assert "1 epochs" in lines["compact/most"] and "not run" in lines["rpc/epic+wolfmix"]


def test_mce_against_our_dgcnn_pairs_the_clouds_that_both_saw(reproduce):
    table = importlib.import_module("benchmarks.accuracy.reproduce_table")

    def row(indices, **right):
        budget = table.Budget(data="d", clouds=None, seed=0)
        return table.Row.model_construct(title="d", budget=budget, indices=indices, right=right)

    baseline = row([1, 4, 7], clean="111", jitter="303", scale="101")
    assert table.own_mce(row([1, 7], clean="00", jitter="44", scale="44"), baseline) == "0.375 (0.38 to 0.38)"
