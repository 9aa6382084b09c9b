"""Comparisons of analyses and of attacks, alone and on one page."""

import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import binomtest

from focuskit import open_runs
from focuskit.report.measures import change
from focuskit_pointcloud.attacks.result import AttackResult

STORED = Path(__file__).parents[1] / "formats" / "v1"


def attack(successes, first=0, **fields):
    """A run on 40 clouds, of which the first `successes` are fooled, each at a greater distance."""
    stored = open_runs(STORED / "attack.json")
    cloud = stored.clouds[0].model_copy(update={"label": 0, "before": 0, "queries": None})
    rows = [
        cloud.model_copy(
            update={"index": first + at, "success": at < successes, "after": int(at < successes), "l2": at}
        )
        for at in range(40)
    ]
    kept = stored.model_dump(include={"model", "surrogate", "data", "classes", "attack", "settings", "adaptive"})
    views = dict.fromkeys(range(40), stored.views[0])
    return AttackResult.of(
        rows, **kept | {"defense": "none"} | fields, targeted=False, seed=0, clouds=rows, views=views
    )


def table(report, name):
    return next(each for each in report.tables if each.name == name)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (4, 0), (5, 0), (6, 0), (9, 3), (12, 2), (20, 12), (3, 15)])
def test_significance_agrees_with_the_exact_test(wins, losses):
    exact = wins + losses > 0 and binomtest(wins, wins + losses).pvalue < 0.05
    assert change(np.array([[1] * wins + [-1] * losses + [0] * (100 - wins - losses)])).significant == exact


def test_policies_are_ranked_with_the_plain_model_and_the_published_results(make_analysis):
    runs = {
        name: make_analysis({"x": (0.4, right, 3, 1024)}, examples=0)
        for name, right in {"sor": 0.6, "mine": 0.95, "twin": 0.94}.items()
    }
    report = open_runs(runs).report()
    assert report.headline.startswith("mine and twin do not differ significantly in accuracy under corruption")
    pairs = {(run, rival): cells for run, rival, *cells in table(report, "pairs").rows}
    assert len(pairs) == 6 and not pairs["mine", "twin"][1].significant
    clean, corrupted, mce = pairs["mine", "sor"]
    assert (clean.significant, corrupted.significant, mce.significant) == (False, True, True)
    assert mce.value == pytest.approx(runs["mine"].refocused.mce - runs["sor"].refocused.mce, abs=0.001)
    assert pairs["sor", "the plain model"][1].value == pytest.approx(0.2)
    assert "Against the published mCEs, mine (0.250) is significantly better than Other." in report.findings
    assert "Against the published mCEs, sor (2.000) is significantly worse than Other." in report.findings


def test_a_small_run_is_not_tested_against_the_published_results(make_analysis):
    small = make_analysis({"x": (1, 1, 0, 1024)}, samples=4, examples=0)
    report = open_runs([small, small]).report()
    assert "published" not in " ".join(report.findings) and "rough guide" in report.findings[-1]
    assert table(report, "overall").rows[-1][0] == "Other (published)"


def test_attacks_are_paired_by_cloud_and_only_like_with_like():
    runs = {"bare": attack(30), "sor": attack(20, defense="sor"), "mine": attack(18, defense="mine")}
    report = open_runs(runs | {"bare-knn": attack(35, attack="knn")}).report()
    assert report.headline.startswith("mine and sor do not differ significantly in attack success: 45.0% against 50.0%")
    stars = {(run, rival): success.significant for run, rival, success, *_ in table(report, "differences").rows}
    assert stars == {("mine", "sor"): False, ("mine", "bare"): True, ("sor", "bare"): True, ("bare", "bare-knn"): False}
    assert report.findings[-1].startswith("In sor and mine, the attack did not know of the defense.")
    assert "different samples" in open_runs([attack(30), attack(0, first=40)]).report().headline


def test_one_page_holds_analyses_and_attacks(show, analysis, make_analysis):
    runs = {"old": analysis, "bare": attack(30), "new": make_analysis(examples=0), "mine": attack(5, defense="mine")}
    opened = open_runs(runs)
    assert len({tuple(record) for record in opened.records()}) == 1
    page = show(opened.report().html())
    expect(page.locator("h1")).to_contain_text("do not differ significantly")
    expect(page.locator("h1")).to_contain_text("a gap of +0.0 points [-")
    expect(page.locator(".opening h2")).to_contain_text("mine has the lowest attack success")
    expect(page.locator("#table-attack-differences")).to_contain_text("-62.5%*")
    page.locator("#figure-attack-rates .panel").click(position={"x": 200, "y": 20})
    expect(page.locator("#count")).to_have_text("40 matching")
    expect(page.locator("#facts")).to_contain_text("bare")
    expect(page.locator("#samples")).to_contain_text("No samples were stored for new")


def test_a_click_on_a_cost_opens_the_successes_within_it(show):
    page = show(attack(21).report().html())
    panel = page.locator("#figure-success-by-cost .panel")
    at = json.loads(panel.get_attribute("data-spots"))[4]["at"]
    panel.click(position={"x": at * panel.bounding_box()["width"], "y": 50})
    expect(page.locator("#span")).to_contain_text("L2 distance up to 4")
    expect(page.locator(".card")).to_have_count(5)


def test_all_stored_results_of_format_1_draw_on_one_page(show):
    names = "analysis-with-views", "attack", "predictions", "cleaning"
    page = show(open_runs([STORED / f"{name}.json" for name in names]).report().html())
    expect(page.locator(".card canvas")).to_have_count(8)
    page.select_option("[name=Result]", "attack")
    expect(page.locator("#before .answer")).to_contain_text("Attacked")
    expect(page.locator("#samples")).to_contain_text("holds no original clouds")
