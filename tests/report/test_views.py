"""The views of a sample in a real browser, judged by their pixels."""

import numpy as np
import pytest
from playwright.sync_api import expect

from focuskit.results.document import Browser, Caption, Card, Report
from focuskit.view import Cloud, Picture, Spectrogram, Tokens, View

MARKUP = "</script><img src=x onerror=alert(1)>"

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
KEPT, DROPPED, STRONGEST, SECOND_CLASS = [0, 114, 178], [213, 94, 0], [24, 15, 62], [230, 159, 0]
WEAKEST = [170, 181, 194]
SPHERE = np.random.default_rng(0).standard_normal((400, 3))
SPHERE /= np.linalg.norm(SPHERE, axis=1, keepdims=True)
ALL = np.ones(len(SPHERE))


def find(page, side, colour):
    return page.locator(f"#{side} canvas").evaluate(FIND, colour)


def gap(page):
    return abs(find(page, "after", KEPT)[1] - find(page, "after", DROPPED)[1])


def page_of(view, **fields):
    answer = Caption(heading="Plain", text="a")
    card = Card(title="one", subtitle="", tags={}, before=answer, after=answer, facts={}, view=view, **fields)
    return Report(title="t", headline="h", findings=[], browser=Browser(cards=[card])).html()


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
    assert gap(page) == pytest.approx((2 * x - 1) / 1.2, abs=0.02)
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


def test_an_attacked_cloud_stands_beside_its_original_with_the_dropped_points_marked(show):
    low = SPHERE[:, 1] < 0.5
    original = View.of(Cloud.of(SPHERE), ALL, low)
    view = View.of(Cloud.of(SPHERE[low], like=SPHERE), ALL[low], ALL[low]).attacked(original, 0 * ALL[low])
    page = show(page_of(view))
    expect(page.locator("#before .key")).to_contain_text(f"{(~low).sum()} dropped by the attack")
    assert find(page, "before", DROPPED)[2] < 0.3 and find(page, "after", DROPPED)[0] == 0
    page.uncheck("#show-dropped")
    assert find(page, "before", KEPT) == pytest.approx(find(page, "after", KEPT), rel=0.1, abs=0.02)


def test_a_moved_point_is_drawn_where_the_attack_put_it(show):
    moved, first = np.vstack([[0, 0.5, 0], SPHERE[1:] / 4]), np.arange(len(SPHERE)) == 0
    original = View.of(Cloud.of(SPHERE / 4, like=SPHERE), 0 * ALL, ALL)
    page = show(page_of(View.of(Cloud.of(moved, like=SPHERE), 0 * ALL, ~first).attacked(original, first)))
    place = find(page, "after", STRONGEST)[1:]
    assert place == pytest.approx([0.5, 0.29], abs=0.03) and find(page, "before", STRONGEST)[0] == 0
    page.select_option("#look", "what the defense dropped")
    assert find(page, "after", DROPPED)[1:] == pytest.approx(place, abs=0.01)


@pytest.mark.parametrize(("radius", "note"), [(8, ""), (1000, "1 at the edge lie farther out")])
def test_a_far_outlier_is_in_the_first_view(show, radius, note):
    kept = np.append(ALL, 0)
    page = show(page_of(View.of(Cloud.of(np.vstack([SPHERE, [0, radius, 0]])), 1 - kept, kept)))
    assert find(page, "after", DROPPED)[2] < 0.1 and find(page, "after", KEPT)[0] > 100
    expect(page.locator("#after .view")).to_have_attribute("data-note", note)


def test_a_view_pans_zooms_onto_points_and_resets(show):
    angles = np.linspace(0, 2 * np.pi, len(ALL))
    ring = np.stack([np.cos(angles), 0 * angles, np.sin(angles)], axis=1)  # empty in the middle, like a lidar sweep
    page = show(page_of(View.of(Cloud.of(ring), ALL, ALL)))
    home = find(page, "after", KEPT)
    page.focus("#after canvas")
    page.keyboard.press("Shift+ArrowDown")
    assert find(page, "after", KEPT)[1:] == pytest.approx([home[1], home[2] + 0.08], abs=0.01)
    for _ in range(14):
        page.keyboard.press("+")
    assert find(page, "before", WEAKEST)[0] > 0 and find(page, "after", KEPT) != pytest.approx(home, rel=0.1)
    page.click("#reset")
    assert find(page, "after", KEPT) == pytest.approx(home, rel=0.01)


def test_two_fingers_zoom(show):
    points = np.repeat([[0.1, 0, 0], [-0.1, 0, 0]], 20, axis=0)
    page = show(page_of(View.of(Cloud.of(points, like=SPHERE), points[:, 0], points[:, 0] > 0)), width=390)
    box, before = page.locator("#after canvas").bounding_box(), gap(page)
    touch = page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 25), ("touchMove", 50), ("touchMove", 75)):
        middle, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        fingers = [{"x": middle + side * reach, "y": y} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert gap(page) == pytest.approx(3 * before, rel=0.15)


def test_a_segmented_cloud_shows_its_classes_and_its_errors(show):
    truth = (SPHERE[:, 1] > 0.5).astype(int)
    view = View.of(Cloud.of(SPHERE), ALL, ALL).segmented(0 * truth, truth, truth)
    page = show(page_of(view, classes=["road", MARKUP]))
    expect(page.locator("#before .key")).to_have_text("● road")
    expect(page.locator("#after .key")).to_contain_text(MARKUP)
    assert find(page, "before", SECOND_CLASS)[0] == 0 and find(page, "after", SECOND_CLASS)[2] < 0.3
    page.select_option("#look", "errors")
    expect(page.locator("#before .key")).to_contain_text(f"{truth.sum()} wrong")
    assert find(page, "before", DROPPED)[2] < 0.3 and find(page, "after", DROPPED)[0] == 0


def test_a_sample_without_a_view_says_so(show):
    page = show(page_of(None))
    expect(page.locator("#no-view")).to_be_visible()
    expect(page.locator("#before .view")).to_be_hidden()
