"""The page in a real browser. The `show` fixture also checks for errors and requests."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from focuskit import open_runs
from focuskit.results.document import Browser, Caption, Card, Report
from focuskit.view import Cloud, Picture, Spectrogram, Tokens, View

MARKUP = "</script><img src=x onerror=alert(1)><!--'\"$x^$"
FORMULA = "=1+1"

# Where a canvas holds pixels near a colour: their count and their centre, as shares of its side.
FIND = """async (canvas, colour) => {
  for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
  const side = canvas.width, copy = new OffscreenCanvas(side, side).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, side, side);
  let count = 0, x = 0, y = 0;
  for (let i = 0; i < side * side; i++) {
    if (data[4 * i + 3] > 100 && colour.every((part, c) => Math.abs(data[4 * i + c] - part) < 45)) {
      count++, x += (i % side) / side, y += Math.floor(i / side) / side;
    }
  }
  return [count, x / count, y / count];
}"""
KEPT, DROPPED, STRONGEST = [0, 114, 178], [213, 94, 0], [24, 15, 62]


@pytest.fixture(scope="module")
def text(analysis):
    return analysis.report().html()


def find(page, side, colour):
    return page.locator(f"#{side} canvas").evaluate(FIND, colour)


def page_of(view):
    answer = Caption(heading="Plain", text="a")
    card = Card(title="one", subtitle="", tags={}, before=answer, after=answer, facts={}, view=view)
    return Report(title="t", headline="h", findings=[], browser=Browser(cards=[card])).html()


def test_filters_narrow_the_samples_and_the_worst_comes_first(show, text, analysis):
    page = show(text)
    expect(page.locator("#count")).to_have_text("56 shown of 700 matching")
    expect(page.locator("#facts")).to_contain_text("broken by refocusing")
    expect(page.locator("#before .answer")).to_contain_text("✓")
    expect(page.locator("#after .answer")).to_contain_text("✗")
    page.click("#more")
    expect(page.locator(".card")).to_have_count(36)

    page.select_option("[name=Outcome]", "fixed by refocusing")
    page.select_option("[name=Verdict]", "over-focused")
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
    panel.click(position=right_end)
    assert set(page.locator(".card small").all_inner_texts()) == {"holes 2"}
    panel.click(position={"x": 5, "y": 60})
    assert set(page.locator(".card small").all_inner_texts()) == {"clean"}


def test_a_cloud_rotates_and_tells_kept_from_dropped(show):
    points = np.repeat([[0, 0, 1], [0, 0, -1]], 20, axis=0)
    near = points[:, 2] > 0
    page = show(page_of(View.of(Cloud.of(points), near, ~near)))
    _, x, y = find(page, "before", STRONGEST)
    assert x > 0.6 and y > 0.6  # seen from above, and turned to the right
    assert find(page, "after", DROPPED)[1:] == pytest.approx([x, y], abs=0.01)
    assert find(page, "after", KEPT)[1] < 0.4

    page.locator("#before canvas").hover()
    box = page.locator("#before canvas").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 130, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    assert find(page, "before", STRONGEST)[1] == pytest.approx(1 - x, abs=0.02)
    assert find(page, "after", DROPPED)[1] == pytest.approx(1 - x, abs=0.02)
    page.keyboard.press("-")
    assert 1.03 - x < find(page, "before", STRONGEST)[1] < 0.5
    page.uncheck("#show-dropped")
    assert find(page, "after", DROPPED)[0] == 0 < find(page, "after", KEPT)[0]


@pytest.mark.parametrize(
    ("scene", "centre"),
    [
        (Picture.of(np.zeros((32, 32, 3)), (2, 2), [True, False, True, True]), [0.25, 0.75]),
        (Spectrogram.of(np.eye(3)[:, :1] * 0), [0.5, 0.88]),
    ],
)
def test_the_influential_element_is_drawn_in_its_place(show, scene, centre):
    page = show(page_of(View.of(scene, [0, 1, 0], [True, False, True])))
    assert find(page, "before", STRONGEST)[1:] == pytest.approx(centre, abs=0.02)
    assert find(page, "after", DROPPED)[1] == pytest.approx(centre[0], abs=0.02)


def test_tokens_stay_text_and_dropped_ones_are_struck(show):
    page = show(page_of(View.of(Tokens(tokens=["a", f" {MARKUP}", " film"]), [0, 1, 0], [True, False, True])))
    expect(page.locator("#before .tokens")).to_have_text(f"a {MARKUP} film")
    expect(page.locator("#after .dropped")).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_hostile_names_stay_text_in_page_and_csv(show, make_analysis, tmp_path):
    effects = {MARKUP: (0.4, 0.8, 3, 1024), FORMULA: (0.7, 0.5, -3, 1024)}
    hostile = make_analysis(effects, classes=(MARKUP, FORMULA), model=MARKUP, data=MARKUP, levels=1)
    page = show(hostile.report().html())
    assert page.title() == f"{MARKUP} on {MARKUP}"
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
