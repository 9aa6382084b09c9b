"""The page in a real browser. The `show` fixture also checks for errors and requests."""

import csv
import json
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from focuskit import open_runs
from focuskit.results.document import Browser, Caption, Card
from focuskit.view import Tokens, View

MARKUP = "</script><img src=x onerror=alert(1)><!--'\"$x^$"
FORMULA = "=1+1"
TICKS = """(panels) => panels.map((panel) =>
  [...panel.querySelectorAll("[id^=xtick] text")].map((text) => text.getBoundingClientRect().toJSON()))"""


@pytest.fixture(scope="module")
def text(analysis):
    return analysis.report().html()


def test_filters_narrow_the_samples_and_the_worst_comes_first(show, text, analysis):
    page = show(text)
    expect(page.locator("#count")).to_have_text("56 shown of 700 matching")
    expect(page.locator("#facts")).to_contain_text("broken by refocusing")
    expect(page.locator("#before .answer")).to_contain_text("✓")
    expect(page.locator("#after .answer")).to_contain_text("✗")
    page.click("#more")
    expect(page.locator(".card")).to_have_count(36)

    page.select_option("[name=Outcome]", "fixed by refocusing")
    page.select_option("[name=Focus]", "over-focused")
    total = sum(((each.outcomes() == 2) & np.equal(each.verdict, 1)).sum() for each in analysis.sets)
    expect(page.locator("#count")).to_contain_text(f"of {total} matching")
    assert set(page.locator(".card small").all_inner_texts()) == {"outliers 1", "outliers 2"}
    for card in page.locator(".card").all():
        card.click()
        expect(page.locator("#sample-subtitle")).to_have_text(card.locator("small").inner_text())
        expect(page.locator("#facts")).to_contain_text("over-focused")
        expect(page.locator("#after .answer")).to_contain_text("✓")

    page.select_option("[name=Corruption]", "holes")
    expect(page.locator("#count")).to_have_text("No sample matches")
    expect(page.locator("#detail")).to_be_hidden()


def test_figures_read_out_values_hide_series_and_open_their_samples(show, text):
    page = show(text)
    figure = page.locator("#figure-accuracy-by-level")
    panel = figure.locator(".panel", has_text="holes")
    right_end = {"x": panel.bounding_box()["width"] - 10, "y": 60}
    panel.scroll_into_view_if_needed()
    panel.hover(position=right_end)
    expect(page.locator("#tip")).to_contain_text("level 2 plain: 70.0% [60.4%, 78.1%] refocused: 50.0%")
    figure.get_by_role("button", name="plain").click()
    expect(panel.locator("[id$=-series0]").last).to_be_hidden()
    expect(panel.locator("[id$=-series1]").last).to_be_visible()
    panel.hover(position=right_end)
    expect(page.locator("#tip")).to_contain_text("level 2 refocused: 50.0%")
    panel.click(position=right_end)
    assert set(page.locator(".card small").all_inner_texts()) == {"holes 2"}
    panel.click(position={"x": 5, "y": 60})
    assert set(page.locator(".card small").all_inner_texts()) == {"clean"}


def open_bin(page, panel, at):
    """Moves to a position of a panel by keyboard, opens it, and gives the position."""
    spot = json.loads(panel.get_attribute("data-spots"))[at]
    panel.focus()
    for _ in range(at):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#tip")).to_contain_text(spot["title"])
    page.keyboard.press("Enter")
    return spot


@pytest.mark.parametrize(("figure", "corruption"), [("focus-histograms", "clean"), ("accuracy-by-focus", None)])
def test_the_keyboard_opens_just_the_samples_of_a_bin(show, text, analysis, figure, corruption):
    page = show(text)
    panel = page.locator(f"#figure-{figure} .panel").first
    cards = [card for card in analysis.report().browser.cards if corruption in (None, card.tags["Corruption"])]
    focus = np.array([card.measures["focus"] for card in cards])
    spans = [spot["span"] for spot in json.loads(panel.get_attribute("data-spots"))]
    counts = [((focus >= (span["low"] or 0)) & (focus < (span["high"] or 1))).sum() for span in spans]
    at = int(np.flatnonzero(counts)[0])
    spot = open_bin(page, panel, at)
    assert counts[at] < len(cards)
    expect(page.locator(".card")).to_have_count(int(counts[at]))
    expect(page.locator("#span")).to_contain_text(spot["title"])
    page.click("#span")
    expect(page.locator("#count")).to_contain_text(f"{len(cards)} shown")


def test_a_tap_opens_samples_and_no_ticks_overlap_on_a_phone(show, text):
    page = show(text, width=360)
    page.locator("#figure-accuracy-by-level .panel", has_text="holes").tap(position={"x": 150, "y": 60})
    assert set(page.locator(".card small").all_inner_texts()) == {"holes 2"}
    expect(page.locator("#detail")).to_be_in_viewport()
    for boxes in page.locator("#figure-focus-histograms .panel").evaluate_all(TICKS):
        assert len(boxes) > 1 and all(one["right"] + 2 < other["left"] for one, other in pairwise(boxes))


def test_the_list_follows_the_menus_after_back(show, text):
    page = show(text)
    page.select_option("[name=Corruption]", "holes")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("[name=Corruption]")).to_have_value("holes")
    expect(page.locator("#count")).to_have_text("16 shown of 200 matching")


def test_show_more_hands_the_keyboard_to_the_first_new_card_and_terms_are_defined(show, text):
    page = show(text)
    page.press("#more", "Enter")
    expect(page.locator(".card").nth(18)).to_be_focused()
    page.click("#terms summary")
    assert {"CE", "mCE", "RmCE", "focus"} <= set(page.locator("#terms dt:visible").all_inner_texts())


def test_hostile_names_stay_text_in_page_and_csv(show, make_analysis, tmp_path):
    effects = {MARKUP: (0.4, 0.8, 3, 1024), FORMULA: (0.7, 0.5, -3, 1024)}
    hostile = make_analysis(effects, classes=(MARKUP, FORMULA), model=MARKUP, data=MARKUP, levels=1)
    page = show(hostile.report().html())
    assert page.title() == f"{MARKUP} on {MARKUP}, 100 samples a set"
    page.select_option("[name=Corruption]", MARKUP)
    assert set(page.locator(".card b").all_text_contents()) == {MARKUP, FORMULA}
    for place in ("#findings", "#table-corruptions", "#sample-subtitle"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#figure-accuracy svg")).to_contain_text(MARKUP[:20])
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)

    hostile.write_csv(tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(newline="") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {MARKUP, f"'{FORMULA}"}


def test_a_comparison_fits_a_phone_and_filters_by_run(show, analysis):
    page = show(open_runs({"x" * 80: analysis, "second": analysis}).report().html(), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.select_option("[name=Run]", "second")
    expect(page.locator("#count")).to_have_text("56 shown of 700 matching")
    expect(page.locator("#facts")).to_contain_text("second")


def test_a_wide_table_keeps_its_first_column_in_view_on_a_phone(show, text):
    table = show(text, width=360).locator("#table-corruptions .scroll")
    assert table.evaluate("(node) => ((node.scrollLeft = 1000), node.scrollLeft)") > 100
    assert table.locator("td").first.bounding_box()["x"] == table.bounding_box()["x"]


def test_a_notebook_shows_the_working_page(show, make_analysis):
    page = show(make_analysis({})._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator("h1")).to_have_text("Refocusing leaves clean accuracy at 90.0%.")
    expect(frame.locator(".card canvas")).to_have_count(8)


def test_a_page_of_the_full_benchmark_is_small(make_analysis):
    effects = {f"corruption{at}": (0.5, 0.6, 1, 1524) for at in range(7)}
    full = make_analysis(effects, samples=2468, levels=5, examples=16, points=1524)
    assert len(full.report().html().encode()) < 15_000_000
    assert len(repr(full)) < 10_000


def test_views_past_the_limit_are_left_out():
    answer, view = Caption(heading="", text=""), View.of(Tokens(tokens=["x" * 4_000_000]), [1], [1])
    card = Card(title="", subtitle="", tags={}, before=answer, after=answer, facts={}, view=view)
    assert [each.view is not None for each in Browser(cards=[card] * 4).cards] == [True, True, False, False]
