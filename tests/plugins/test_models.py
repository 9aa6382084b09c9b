"""The checkpoints of focuskit-models."""

import os

import numpy as np
import pytest

import focuskit
from benchmarks.accuracy.reproduce_rows import digits, load_row

pytest.importorskip("focuskit_models")


@pytest.mark.parametrize(
    ("name", "architecture", "policy"),
    [("dgcnn", "dgcnn", "none"), ("dgcnn-refocused", "dgcnn", "adaptive"), ("hardened", "compact", "none")],
)
def test_each_opens_by_name_with_its_detectors(name, architecture, policy):
    card = focuskit.open_model(name).card
    assert (card.architecture, card.policy, len(card.classes)) == (architecture, policy, 40)
    assert card.influence in card.profiles and card.panel is not None


@pytest.mark.skipif("FOCUSKIT_TEST_DATA" not in os.environ, reason="needs ModelNet40")
@pytest.mark.parametrize(("name", "row"), [("dgcnn", "dgcnn/vanilla"), ("dgcnn-refocused", "dgcnn/refocusing")])
def test_the_dgcnns_are_right_and_wrong_where_their_stored_rows_are(name, row):
    model = focuskit.open_model(name, "cpu")
    test = focuskit.open_data(f"{os.environ['FOCUSKIT_TEST_DATA']}/modelnet40", model.modality).split("test")
    right = digits(load_row(row).right["clean"]).astype(bool)
    places = np.concatenate([np.flatnonzero(right)[:12], np.flatnonzero(~right)[:12]])
    answers = model.refocuser()(test.elements[places]).logits.argmax(dim=1)
    assert ((answers == test.labels[places]).numpy() == right[places]).sum() >= 21
