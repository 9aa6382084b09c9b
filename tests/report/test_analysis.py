"""Flags, edits and segmentation in the report of an analysis, and on the terminal."""

import numpy as np
import pytest
from playwright.sync_api import expect

from focuskit.report.terminal import print_analysis
from focuskit.results.analysis import Partial, StepResult
from focuskit.results.summary import corruption_rows, step_gains

NOVEL = "novel: as a whole it resembles no clean sample"


@pytest.fixture
def edited(make_analysis):
    """Of 40 fixed samples, dropping fixes 10 and turning 30. All 40 are flagged as novel, and are in focus."""
    analysis = make_analysis({"tilt": (0.4, 0.8, 0, 1024)}, levels=1)
    for each in analysis.sets:
        fixed = np.flatnonzero(each.outcomes() == 2).tolist()
        each.steps = [
            StepResult(name=name, action=action, rows=rows, right=[1] * len(rows))
            for name, action, rows in (("gated", "dropped", fixed[:10]), ("turn", "turned", fixed[10:]))
        ]
        each.flagged, each.reasons, each.verdict = [row in fixed for row in range(100)], {NOVEL: fixed}, [0] * 100
    analysis.steps = step_gains(analysis.sets, analysis.baseline)
    return analysis


def test_turning_is_not_credited_to_dropping(edited, capsys):
    report = edited.report()
    assert (
        "Under corruption, refocusing gains +40.0 points: "
        "+10.0 from dropping elements and +30.0 from turning the input."
    ) in report.findings
    print_analysis(edited)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["corruption", "gain", "dropped", "turned"] in lines
    assert ["tilt", "+40.0%*", "+10.0%*", "+30.0%*"] in lines
    assert ["tilt", "40.0%", "40.0%"] in lines  # flagged, and novel


def test_a_card_gives_its_reasons_and_edits(edited):
    browser = edited.report().browser
    card = next(card for card in browser.cards if card.tags["Edit"] == ["turned"])
    assert card.done == "Refocusing turned the input. Both views show the input as it came."
    assert "Novel: as a whole" in card.flag and "in focus" not in card.facts["focus"]
    assert browser.filters["Flag"] == ["flagged", "not flagged", "novel"]
    assert sum(count for tags, count in browser.population if "novel" in tags["Flag"]) == 40


def test_the_page_explains_a_fix_that_dropped_nothing(edited, show):
    page = show(edited.report().html())
    page.select_option("[name=Edit]", "turned")
    expect(page.locator("#facts")).to_contain_text("fixed by refocusing")
    expect(page.locator("#done")).to_contain_text("Refocusing turned the input.")


def test_two_reasons_of_one_name_share_a_column(edited):
    tilt = edited.sets[1]
    tilt.reasons["novel: in another way"] = [tilt.reasons[NOVEL][0], tilt.flagged.index(False)]
    [table] = [each for each in edited.report().tables if each.name == "reasons"]
    assert list(table.columns) == ["corruption", "flagged", "novel"] and table.rows[1] == ["tilt", 0.4, 0.41]


def test_what_was_inferred_is_stated(make_analysis, capsys):
    analysis = make_analysis({}, examples=0, network="It gives logits.", notes=["z is up."])
    print_analysis(analysis)
    assert "It gives logits.\nz is up.\n" in capsys.readouterr().out
    assert {"It gives logits.", "z is up."} <= set(analysis.report().settings.values())


def test_a_narrow_terminal_cuts_no_number_short(analysis, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    print_analysis(analysis)
    printed = capsys.readouterr().out
    assert "…" not in printed and "[82.6%, 94.5%]" in printed


def test_a_table_of_many_reasons_is_cut_in_two_for_the_terminal(edited, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    edited.sets[0].reasons = {}
    edited.sets[1].reasons = {f"objection{count}: why": list(range(count)) for count in range(1, 10)}
    print_analysis(edited)
    part = capsys.readouterr().out.partition("Why samples are flagged")[2].partition("A sample may")[0]
    assert max(map(len, part.splitlines())) <= 80
    shares = [cell for line in part.splitlines() if line.startswith("tilt") for cell in line.split()[1:]]
    assert shares == ["40.0%", *(f"{count}.0%" for count in range(1, 10))]


def test_segmentation_is_judged_by_its_elements(make_analysis):
    analysis = make_analysis({"x": (0.5, 0.5, 0, 1024)}, samples=10, levels=1, examples=1)
    for each in analysis.sets:
        each.partial = {
            side: Partial(right=[right / 10] * 10, intersection=[[right, 0]] * 10, union=[[10, 10 - right]] * 10)
            for side, right in (("plain", 6), ("refocused", 8))
        }
        view = each.examples[0].view
        each.examples[0].view = view.segmented(*[np.zeros(view.count)] * 3)
    analysis.corruptions = corruption_rows(analysis.sets, None)
    report = analysis.report()
    card = report.browser.cards[0]
    assert (card.before.text, card.after.text, card.classes) == ("60.0% right", "80.0% right", ["a", "b"])
    tables = {table.name: table for table in report.tables}
    assert [cell.value for cell in tables["miou"].rows[0][1:]] == pytest.approx([0.3, 0.4])
    assert tables["gains"].rows[0][1].value == pytest.approx(0.2) and "mIoU" in report.terms
