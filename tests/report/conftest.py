import os
import shutil

import numpy as np
import pytest

from focuskit.data.dataset import Baseline
from focuskit.evaluation.examples import worst_of_each
from focuskit.results.analysis import Analysis, Example, SetResult
from focuskit.results.summary import corruption_rows, summarise
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import CalibratedRule
from focuskit.view import Cloud, View

# Plain accuracy, refocused accuracy, shift of focus in standard deviations, and size.
EFFECTS = {"outliers": (0.4, 0.8, 3, 1100), "holes": (0.7, 0.5, -3, 512), "harmless": (0.9, 0.9, 0, 1024)}
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def _analysis(effects=EFFECTS, *, samples=100, levels=2, examples=8, points=200, classes=("a", "b"), **fields):
    random, rule = np.random.default_rng(0), fields.pop("rule", CalibratedRule())
    sizes = np.repeat([512, 1024], 500)
    profile = FocusProfile.fit(0.04 * np.log(sizes) + 0.01 * random.standard_normal(1000), sizes, "argmax")
    label, difficulty = np.arange(samples) % len(classes), random.permutation(samples) / samples
    noise, sets = random.standard_normal(samples), []
    wanted = [(name, level, effect) for name, effect in effects.items() for level in range(1, levels + 1)]
    for name, level, (plain, refocused, shift, size) in [("clean", 0, (0.9, 0.9, 0, 1024)), *wanted]:
        focus, size = 0.04 * np.log(size) + 0.01 * (noise + shift), np.full(samples, size)
        columns = {
            "label": label,
            "plain": (label + (difficulty >= plain)) % len(classes),
            "refocused": (label + (difficulty >= refocused)) % len(classes),
            "focus": focus,
            "p_value": profile.p_value(focus, size),
            "verdict": rule.verdict(profile, focus, size),
            "size": size,
            "kept": size // 2,
        }
        each = SetResult(corruption=name, level=level, **{key: column.tolist() for key, column in columns.items()})
        for row in worst_of_each(3 * each.outcomes() + each.verdict, 1 - difficulty)[:examples].tolist():
            scores = random.random(points)
            view = View.of(Cloud.of(random.standard_normal((points, 3))), scores, scores < 0.7, scores > 0.6)
            each.examples.append(Example(row=row, plain=0.5, refocused=0.6, truth=1 - difficulty[row], view=view))
        sets.append(each)
    baseline = Baseline(name="a baseline", clean=0.95, corruptions=dict.fromkeys(effects, 0.8)) if effects else None
    fields = {"model": "net", "data": "shapes", "indices": list(range(samples))} | fields
    return Analysis(
        modality="pointcloud",
        classes=classes,
        influence="argmax",
        policy="adaptive",
        rule=rule,
        seed=0,
        samples=samples * len(sets),
        baseline=baseline,
        plain=summarise(sets, "plain", baseline),
        refocused=summarise(sets, "refocused", baseline),
        corruptions=corruption_rows(sets, baseline),
        published={"Other": dict.fromkeys(effects, 0.75)},
        profile=profile,
        sets=sets,
        **fields,
    )


@pytest.fixture(scope="session")
def make_analysis():
    """Builds an analysis whose accuracies and focus shifts are known."""
    return _analysis


@pytest.fixture(scope="session")
def analysis():
    return _analysis()


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("FOCUSKIT_REQUIRE_BROWSER") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*FLAGS.split(), "--disable-sync"])


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a page's text. The test fails on any console message, script error, dialog or request."""
    context, faults, path = chromium.new_context(offline=True, has_touch=True), [], tmp_path / "page.html"

    def open_page(text, width=1280):
        path.write_text(text, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not faults
