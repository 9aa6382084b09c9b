import importlib

import pytest

import focuskit
from focuskit.influence import FeatureMagnitude
from focuskit.refocus.presets import Gated


def test_the_examples_do_not_depend_on_the_batch_size(monkeypatch):
    def rows():
        analysis = focuskit.analyze("default", "demo", limit=14, corruptions=["add_local"], examples=5)
        return [([example.row for example in each.examples], each.refocused, each.verdict) for each in analysis.sets]

    at_once = rows()
    monkeypatch.setattr(importlib.import_module("focuskit.evaluation.sets"), "_BATCH", 3)
    assert rows() == at_once and all(len(set(shown)) == 5 for shown, *_ in at_once)


def test_the_gain_is_split_by_edit():
    analysis = focuskit.analyze("default", "demo", limit=8, corruptions=["rotate", "add_global"], examples=0)
    dropping, turning = analysis.steps[0], analysis.steps[-1]
    assert (dropping.action, turning.action) == ("dropped", "turned")
    assert turning.corruptions["rotate"].gain > 0 == dropping.corruptions["rotate"].gain
    assert dropping.corruptions["add_global"].gain > 0 == turning.corruptions["add_global"].gain
    for row in analysis.corruptions:
        gain = sum(step.corruptions[row.name].gain for step in analysis.steps)
        assert gain == pytest.approx(row.refocused.accuracy - row.plain.accuracy)
    assert {"turned"} <= {row["edits"] for row in analysis.records() if row["corruption"] == "rotate"}


def test_the_callers_model_stays_as_it_is():
    model = focuskit.open_model("default", "cpu")
    before = model.card.model_dump_json()
    analysis = focuskit.analyze(model, "demo", limit=2, corruptions=[], influence=FeatureMagnitude(), policy=Gated(2))
    assert (analysis.influence, analysis.policy) == ("feature-sum", "gated:2")
    assert model.card.model_dump_json() == before
