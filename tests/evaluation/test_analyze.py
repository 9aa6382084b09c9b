import importlib

import pytest
import torch
from torch import nn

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


class Sets(nn.Module):
    def __init__(self, pooled=True):
        super().__init__()
        self.encoder, self.pooled = nn.ReLU(), pooled

    def forward(self, elements):
        scores = self.encoder(elements)[..., :3]
        return scores.amax(dim=1) if self.pooled else scores


def sets(count):
    labels, elements = torch.arange(count) % 3, torch.rand(count, 40, 8)
    elements[torch.arange(count), :, labels] += 1
    return elements, labels


def test_a_refocuser_is_analysed_on_data_in_memory():
    def spike(samples, level, random):
        return focuskit.Samples(samples.elements.index_fill(1, torch.tensor([0]), 50.0), samples.labels)

    refocuser = focuskit.Refocuser(Sets(), policy=lambda elements: elements[:, 0] < 9).calibrate(sets(60))
    analysis = focuskit.analyze(refocuser, sets(30), corruptions={"spike": spike})
    clean, spiked = analysis.corruptions
    assert (clean.samples, clean.plain.accuracy, spiked.refocused.accuracy, spiked.flagged) == (30, 1, 1, 1)
    assert spiked.plain.accuracy == pytest.approx(1 / 3) and "spike" in analysis.report().html()


def test_a_bare_module_without_labels_is_calibrated_on_half_of_the_data():
    analysis = focuskit.analyze(Sets(), sets(80)[0], examples=0)
    assert (
        len(analysis.indices) == 40 and analysis.plain.clean_accuracy == 1 and "model's clean answers" in analysis.data
    )


def test_segmentation_is_scored_by_element():
    elements = torch.rand(20, 40, 8)
    truth = elements[..., :3].argmax(dim=2)
    labels = truth.clone()
    labels[:, :10], labels[:, 10:15] = -1, (truth[:, 10:15] + 1) % 3
    refocuser = focuskit.Refocuser(Sets(pooled=False), policy="none").calibrate(elements)
    score = focuskit.analyze(refocuser, (elements, labels), corruptions=["noise"]).corruptions[0].plain
    both = [(labels[:, 10:] == each, truth[:, 10:] == each) for each in range(3)]
    assert score.accuracy == pytest.approx(25 / 30)
    assert score.miou == pytest.approx(sum((a & b).sum() / (a | b).sum() for a, b in both).item() / 3)
