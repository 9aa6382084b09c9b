"""What the page and the terminal say of flags, edits and files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from focuskit import open_runs
from focuskit.report import words
from focuskit.report.terminal import print_prediction
from focuskit.results.predictions import Answer, Failure, Prediction, Predictions
from focuskit.verdict.rules import CalibratedRule

NOVEL = "novel: as a whole it resembles no clean sample"


def prediction(file, plain="cup", label="cup", **fields):
    before, after = (Answer(label=name, probability=0.995, top={}) for name in (plain, label))
    judged = {"focus": 0.02, "expected_focus": 0.02, "verdict": "in", "p_value": 0.55, "flagged": False}
    read = {
        "total": 2,
        "invalid": 0,
        "notes": [],
        "indices": [0, 1],
        "influence": [1, 1],
        "kept": [0, 1],
        "dropped": [],
    }
    return Prediction(file=file, plain=before, refocused=after, changed=plain != label, **judged | read | fields)


def predictions(*files, failures=()):
    made = {"model": "net", "modality": "pointcloud", "influence": "argmax", "policy": "none", "seed": 0}
    return Predictions(**made, rule=CalibratedRule(), predictions=files, failures=failures)


def test_a_flagged_file_is_never_called_in_focus(capsys):
    odd = prediction("odd.ply", flagged=True, reasons=[NOVEL])
    print_prediction(odd)
    printed, report = capsys.readouterr().out, predictions(odd).report()
    assert printed.startswith(f"odd.ply: cup (99.5%), but flagged\n  {NOVEL}\n")
    assert report.headline == "odd.ply is classed as cup (99.5%), but it is flagged."
    (card,) = report.browser.cards
    assert "resembles no clean sample" in card.flag
    assert "in focus" not in " ".join([printed, *report.findings, *card.facts.values()])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"edits": ["turned"]}, "turned the input"),
        ({"edits": ["dropped", "turned"], "kept": [0], "dropped": [1]}, "dropped 1 of 2 elements and turned the input"),
        ({}, "dropped nothing, but looked again"),
    ],
)
def test_a_changed_answer_says_what_was_done(capsys, fields, said):
    changed = prediction("a.ply", plain="bowl", **fields)
    print_prediction(changed)
    assert f"refocusing: {said}" in capsys.readouterr().out
    assert predictions(changed).report().browser.cards[0].done.startswith(f"Refocusing {said}")


def test_the_page_tells_files_apart_and_shows_flags_on_a_phone(show):
    folder = "/a/very/long/path/to/the/scans/of/one/whole/week"
    files = [prediction(f"{folder}/{day}/scan.ply") for day in range(9)]
    files.append(prediction(f"{folder}/late/scan.ply", flagged=True, reasons=[NOVEL], p_value=0.15))
    page = show(predictions(*files, failures=[Failure(file="b.ply", error="empty")]).report().html(), width=360)
    assert page.title() == "net on 11 files"
    expect(page.locator("h1")).to_contain_text("Of 11 files, 1 could not be read, 1 is flagged")
    expect(page.locator(".card:has(.badge) b")).to_have_text("late/scan.ply")
    expect(page.locator("#flag")).to_contain_text("Novel: as a whole")
    flag = page.locator("#table-files td", has_text="yes: novel").bounding_box()
    assert flag["x"] + flag["width"] < 360
    page.select_option("[name=Flag]", "novel")
    expect(page.locator(".card")).to_have_count(1)
    panel = page.locator("#figure-p-values .panel")
    at = json.loads(panel.get_attribute("data-spots"))[5]["at"]
    panel.click(position={"x": at * panel.bounding_box()["width"], "y": 50})
    expect(page.locator(".card")).to_have_count(9)
    expect(page.locator("#flag")).to_be_hidden()


def test_a_p_value_beyond_the_calibration_is_not_given_in_digits(capsys):
    print_prediction(prediction("a.ply", verdict="over", p_value=0.0))
    assert "over-focused (p < 0.001; clean inputs have 0.020)" in capsys.readouterr().out


def test_a_comparison_lists_the_files_on_which_runs_disagree():
    same = prediction("a.ply")
    report = open_runs(
        [predictions(same, prediction("b.ply")), predictions(prediction("b.ply", label="bowl"), same)]
    ).report()
    assert report.headline == "net (1) and net (2) agree on 1 of 2 inputs."
    assert report.tables[0].rows == [["b.ply", "cup", "bowl"]]


@given(st.floats(1e-9, 1 - 1e-9), st.sampled_from([0, 1]))
def test_no_share_is_rounded_to_none_or_all(share, digits):
    shown = float(words.percent(share, digits).removesuffix("%"))
    assert 0 < shown < 100 and abs(shown - 100 * share) <= 0.501 / 10**digits


@given(st.sets(st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map("/".join)))
def test_short_names_tell_files_apart(files):
    names = words.short_names(list(files))
    assert len(set(names.values())) == len(files) and all(file.endswith(names[file]) for file in files)
