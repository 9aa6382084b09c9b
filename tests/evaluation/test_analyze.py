import importlib

import focuskit


def test_the_examples_do_not_depend_on_the_batch_size(monkeypatch):
    def rows():
        analysis = focuskit.analyze("default", "demo", limit=14, corruptions=["add_local"], examples=5)
        return [([example.row for example in each.examples], each.refocused, each.verdict) for each in analysis.sets]

    at_once = rows()
    monkeypatch.setattr(importlib.import_module("focuskit.evaluation.analyze"), "_BATCH", 3)
    assert rows() == at_once and all(len(set(shown)) == 5 for shown, *_ in at_once)
