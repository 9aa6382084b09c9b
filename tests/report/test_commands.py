"""`--html`, `--csv` and exit statuses, with the shipped model."""

import base64
import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import focuskit
from focuskit.evaluation.limits import Limits

ANALYZE = ("analyze", "--data", "demo", "--limit", 4, "--corruption", "add_global")
HOSTILE = "=<img src=x onerror=alert(1)>.xyz"


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def scans(tmp_path, monkeypatch):
    """Two files in the working folder, the first with a hostile name and three outliers."""
    monkeypatch.chdir(tmp_path)
    sphere = np.random.default_rng(0).standard_normal((1000, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    np.savetxt(HOSTILE, np.vstack([sphere, 3 * np.eye(3)]))
    np.savetxt("plain.xyz", sphere)
    return HOSTILE, "plain.xyz"


def test_analyze_writes_its_files_even_when_the_gate_fails(cli, show, tmp_path):
    page, table, run = (tmp_path / name for name in ("a.html", "a.csv", "a.json"))
    ran = cli(*ANALYZE, "--html", page, "--csv", table, "--json", run, "--false-alarm", 0.999, "--max-flagged", 0.5)
    assert (ran.code, ran.err) == (3, "failed: the share that is flagged is 1, above 0.5\n")
    stored, rows = json.loads(run.read_text()), rows_of(table)
    assert [float(row["focus"]) for row in rows] == [focus for each in stored["sets"] for focus in each["focus"]]
    assert np.mean([row["label"] == row["plain"] for row in rows[:4]]) == stored["plain"]["clean_accuracy"]
    expect(show(page.read_text()).locator("#count")).to_have_text("24 matching")


def test_a_passing_gate_exits_with_0_and_json_alone_has_no_views(cli, tmp_path):
    assert cli(*ANALYZE, "--min-accuracy", 0, "--max-flagged", 1, "--json", tmp_path / "a.json").code == 0
    assert not any(each["examples"] for each in json.loads((tmp_path / "a.json").read_text())["sets"])


def test_a_gate_that_cannot_be_measured_is_refused(cli):
    ran = cli(*ANALYZE, "--max-mce", 1)
    assert ran.code == 1 and "needs data with a baseline" in ran.err and not ran.out


def test_each_limit_fails_only_when_passed(analysis, make_analysis):
    assert not Limits(min_accuracy=0.9, min_corrupted_accuracy=0.73, max_mce=1.333, max_flagged=0.2).failures(analysis)
    assert (
        len(Limits(min_accuracy=0.91, min_corrupted_accuracy=0.74, max_mce=1.3, max_flagged=0).failures(analysis)) == 4
    )
    assert Limits(max_mce=9).failures(make_analysis({})) == ["mCE was not measured"]


def test_examples_are_the_rows_they_name():
    analysis = focuskit.analyze(
        "default", "demo", limit=4, corruptions=["dropout_local"], policy="adaptive", examples=2
    )
    for each in analysis.sets:
        assert len({example.row for example in each.examples}) == 2
        for example in each.examples:
            assert example.view.count == each.size[example.row]
            assert sum(base64.b64decode(example.view.kept)) == each.kept[example.row]
            assert (example.truth == example.refocused) == (each.refocused[example.row] == each.label[example.row])


def test_predict_keeps_a_file_name_as_text(cli, show, scans, tmp_path):
    ran = cli("predict", *scans, "missing.xyz", "--html", "p.html", "--csv", "p.csv", "--json", "p.json")
    rows = rows_of(tmp_path / "p.csv")
    assert ran.code == 1
    assert [(row["file"], bool(row["error"])) for row in rows] == [
        (f"'{HOSTILE}", False),
        ("plain.xyz", False),
        ("missing.xyz", True),
    ]
    page = show((tmp_path / "p.html").read_text())
    assert set(page.locator(".card b").all_text_contents()) == set(scans)
    expect(page.locator(".card canvas")).to_have_count(2)
    expect(page.locator("#table-failures")).to_contain_text("missing.xyz")
    expect(page.locator("img")).to_have_count(0)
    assert focuskit.open_runs("p.json").report().html() == (tmp_path / "p.html").read_text()
    assert "agree on 2 of 2" in cli("report", "p.json", "p.json").out
    assert "would overwrite plain.xyz" in cli("predict", *scans, "--csv", "./plain.xyz").err


def test_clean_shows_what_it_removed(cli, show, scans, tmp_path):
    assert cli("clean", HOSTILE, "--out", "out.xyz", "--html", "c.html", "--json", "c.json").code == 0
    page, removed = show((tmp_path / "c.html").read_text()), 1003 - len(np.loadtxt("out.xyz"))
    expect(page.locator("h1")).to_contain_text(f"{HOSTILE} has {removed} outliers among 1,003 points")
    expect(page.locator("#detail canvas")).to_have_count(2)
    assert base64.b64decode(focuskit.open_runs("c.json").view.kept)[-3:] == bytes(3)
    assert "would overwrite" in cli("clean", HOSTILE, "--out", "new.xyz", "--html", "new.xyz").err


def test_rows_without_a_point_and_samples_of_a_mesh_are_not_called_the_files_points(cli, show, scans):
    np.save("gaps.npy", np.vstack([np.loadtxt("plain.xyz"), np.full((500, 3), np.nan)]))
    assert cli("clean", "gaps.npy", "--out", "out.npy", "--method", "sor", "--html", "c.html").code == 0
    stats = show(Path("c.html").read_text()).locator(".stats div")
    expect(stats.first).to_have_text("points 1,000", use_inner_text=True)
    expect(stats.last).to_have_text("rows without a point 500", use_inner_text=True)
    Path("mesh.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\n")
    assert cli("predict", "mesh.obj", "--up", "y", "--html", "p.html").code == 0
    expect(show(Path("p.html").read_text()).locator("#facts")).to_contain_text("samples of the mesh's surface")


@pytest.mark.parametrize(("false_alarm", "code"), [(0.999, 3), (1e-300, 0)])
def test_predict_gates_on_the_share_of_flagged_files(cli, scans, false_alarm, code):
    for gate in (["--max-flagged", 0.5], ["--fail-on", "flagged"]):
        ran = cli("predict", *scans, "--false-alarm", false_alarm, *gate)
        assert (ran.code, ran.err) == (code, "failed: 2 of 2 files are flagged\n" if code else "")


def test_predict_and_clean_do_not_import_matplotlib():
    modules = "focuskit.predict, focuskit.report.terminal, focuskit.cli.predict, focuskit_pointcloud.outliers.report"
    program = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_attack_counts_the_clouds_it_fooled(cli, show, tmp_path):
    page, table, run = (tmp_path / name for name in ("a.html", "a.csv", "a.json"))
    ran = cli(
        "attack", "--data", "demo", "--attack", "drop", "--limit", 3, "--html", page, "--csv", table, "--json", run
    )
    result, rows = focuskit.open_runs(run), rows_of(table)
    assert ran.code == 0 and [row["after"] for row in rows] == [result.classes[cloud.after] for cloud in result.clouds]
    shown = show(page.read_text())
    expect(shown.locator("h1")).to_contain_text(f"drop succeeds on {result.success_rate:.1%} of 3 clouds")
    fooled = sum(row["before"] == row["label"] != row["after"] for row in rows)
    expect(shown.locator(".card canvas")).to_have_count(3)
    expect(shown.locator(".card", has_text="fooled")).to_have_count(fooled)
    expect(shown.locator("#before .key")).to_contain_text("200 dropped by the attack")
    expect(shown.locator("#after .key")).to_have_text("● 824 points")
    expect(shown.locator("#done")).to_have_text("The attack dropped 200 points.")
