import csv
import json
from xml.etree import ElementTree

import pytest

from focuskit import FocuskitError, open_runs

BETTER = {"outliers": (0.4, 0.95, 3, 1100), "holes": (0.7, 0.5, -3, 512)}


@pytest.fixture
def saved(analysis, tmp_path):
    (tmp_path / "old.json").write_text(analysis.model_dump_json())
    return tmp_path / "old.json"


def test_a_saved_run_gives_the_same_report(analysis, saved):
    assert open_runs(saved).report() == analysis.report()


def test_runs_are_compared_on_what_they_share(cli, saved, make_analysis, tmp_path):
    new = tmp_path / "new.json"
    new.write_text(make_analysis(BETTER).model_dump_json())
    ran = cli("report", saved, new, "--csv", tmp_path / "rows.csv")
    assert ran.code == 0
    assert (
        "new has the best accuracy under corruption: 72.5% against 65.0% for old, a significant gap of +7.5" in ran.out
    )
    assert "Against old, new is significantly better on outliers (+15.0), in percentage points." in ran.out
    assert "share are compared: outliers and holes." in ran.out
    runs = [row["run"] for row in csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())]
    assert runs == ["old"] * 700 + ["new"] * 500


def test_other_samples_or_data_are_pointed_out(analysis, make_analysis):
    report = open_runs([analysis, make_analysis(samples=50)]).report()
    assert report.headline.startswith("net (") and "do not differ significantly" in report.headline
    assert report.findings[0].endswith("ran on different samples.")
    assert "different data" in open_runs([analysis, make_analysis(data="other")]).report().headline


def test_every_figure_and_table_is_exported(cli, make_analysis, tmp_path):
    run = tmp_path / "run.json"
    run.write_text(make_analysis({"<$x^$>": (0.4, 0.8, 3, 1024)}).model_dump_json())
    out = tmp_path / "paper"
    assert cli("report", run, "--export", out).code == 0
    suffixes = [path.suffix for path in out.iterdir()]
    assert [suffixes.count(suffix) for suffix in (".svg", ".pdf", ".csv", ".md", ".tex")] == [6, 6, 4, 4, 4]
    assert (out / "accuracy.pdf").read_bytes().startswith(b"%PDF")
    assert {"<$x^$>", "plain", "refocused"} <= set(ElementTree.parse(out / "accuracy.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda run: "", "is not the --json file"),
        (lambda run: "[1]", "is not the --json file"),
        (lambda run: json.dumps(run)[:5000], "is not the --json file"),
        (lambda run: json.dumps(run | {"version": 2}), "format version 2"),
        (lambda run: json.dumps(run | {"sets": []}), "is damaged"),
        (lambda run: json.dumps(run | {"classes": ["a"]}), "is damaged"),
        (lambda run: json.dumps(run | {"indices": [0]}), "is damaged"),
    ],
)
def test_a_bad_file_gets_one_line(cli, saved, change, cause):
    saved.write_text(change(json.loads(saved.read_text())))
    ran = cli("report", saved)
    assert ran.code == 1 and cause in ran.err and "old.json" in ran.err and ran.err.count("\n") == 1


def test_a_run_is_not_overwritten_and_a_format_is_checked_first(cli, saved, tmp_path):
    before = saved.read_bytes()
    assert "would overwrite" in cli("report", saved, "--html", saved).err
    assert saved.read_bytes() == before
    assert "unknown format" in cli("report", saved, "--export", tmp_path / "x", "--format", "md", "--format", "gif").err
    assert not (tmp_path / "x").exists()
    with pytest.raises(FocuskitError, match="at least one"):
        open_runs([])
