import sys

import pytest

from benchmarks.accuracy import default_model
from benchmarks.accuracy import reproduce as script
from benchmarks.accuracy.reproduce_rows import ROWS, Budget, Row, mce_against
from benchmarks.accuracy.reproduce_table import members_table, methods_table
from benchmarks.attacks import cells, render
from benchmarks.attacks import run as attacks
from benchmarks.tables import DOCS, load


@pytest.fixture
def reproduce(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["reproduce.py", *map(str, arguments), "--out", str(tmp_path / "results")])
        script.main()
        return capsys.readouterr().out

    return run


def test_a_row_runs_once_and_is_the_only_one_in_the_table(reproduce):
    row = "run", "compact/most", "--data", "demo", "--training-clouds", 4, "--clouds", 1, "--device", "cpu"
    assert "compact/most: " in reproduce(*row, "--epochs", 1)
    assert reproduce(*row, "--epochs", 1) == ""
    with pytest.raises(SystemExit, match="another budget"):
        reproduce(*row, "--epochs", 2)
    (line,) = reproduce("table").strip().splitlines()[2:]
    assert line.startswith("| compact/most | 1 | 1 |")


def test_mce_against_our_dgcnn_pairs_the_clouds_that_both_saw():
    def row(clouds, **right):
        budget = Budget(data="d", clouds=clouds, seed=0)
        return Row.model_construct(title="d", budget=budget, test_clouds=3, right=right)

    ours = row(2, clean="00", jitter="44", scale="44")
    assert ours.indices.tolist() == [0, 2]
    assert mce_against(ours, row(None, clean="111", jitter="303", scale="101")).value == 0.375


def test_an_attack_cell_goes_on_from_its_stored_counts(monkeypatch, tmp_path):
    cell = cells.Cell("default", "pgd", 8, {"steps": 1, "restarts": 1, "epsilon": 0.01})
    monkeypatch.setitem(cells.TABLES, "bounded", [cell])
    for folder, stops in {"whole": [8], "parts": [4, 8, 8]}.items():
        for clouds in stops:
            attacks.main("bounded", "", clouds, "demo", tmp_path / folder, "cpu")
    counts = load(tmp_path / "parts" / "bounded.json")[cell.options]
    assert counts == load(tmp_path / "whole" / "bounded.json")[cell.options]
    assert counts["clouds"] == len(counts["each_fooled"]) == 8
    assert counts["fooled"] == counts["each_fooled"].count("1")


def test_the_results_pages_show_what_is_stored():
    for page, _, table in render.tables():
        assert table in page.read_text("utf-8")
    page = (DOCS / "results" / "reproduction.md").read_text("utf-8")
    assert methods_table(ROWS) in page
    assert members_table(ROWS) in page


def test_the_default_models_page_shows_what_is_stored(monkeypatch):
    tables = []
    monkeypatch.setattr(default_model, "write_into", lambda page, name, text: tables.append(text))
    default_model.tables()
    assert len(tables) == 4 and all(table.strip() in default_model.PAGE.read_text("utf-8") for table in tables)
