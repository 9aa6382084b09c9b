from dataclasses import replace

import pytest
import torch
from torch import nn

from focuskit import Refocuser, Samples
from focuskit.influence import provider
from focuskit.network import Network
from focuskit.refocus.choice import choose, expected_cost
from focuskit.refocus.reader import Reader
from focuskit.refocus.trials import trials_for
from focuskit.results.choice import Change, Trial


class Largest(nn.Module):
    """The class is the channel that holds the largest value, so one outlier decides it."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.ReLU()

    def forward(self, elements):
        return self.encoder(elements).amax(dim=1)[:, :4]


def sets(count):
    labels = torch.arange(count) % 4
    elements = torch.rand(count, 60, 16) * 2
    elements[torch.arange(count), :, labels] += 1
    return Samples(elements, labels)


def spikes(samples, level, random):
    elements = samples.elements.clone()
    elements[:, 0] = 20 * torch.rand(len(elements), 16) + 5
    return Samples(elements, samples.labels)


class Witness(nn.Module):
    """A bag is positive if one element says so."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.ReLU()

    def forward(self, bags):
        top = self.encoder(bags[..., :1] * torch.linspace(1, 2, 16)).amax(dim=1)[:, 0]
        return torch.stack([6 - top, top - 6], dim=1)


def bags(count, positive):
    elements = torch.randn(count, 50, 8)
    elements[:positive, 0, 0] += 12
    return elements


def test_no_answer_changes_before_calibration():
    x = spikes(sets(8), 1, None).elements
    result = Refocuser(Largest())(x)
    assert result.kept.all() and result.logits.equal(Largest()(x))


@pytest.mark.parametrize("labelled", [True, False])
def test_repair_is_on_where_it_wins(labelled):
    data, test = sets(200), sets(100)
    refocuser = Refocuser(Largest()).calibrate(data if labelled else data.elements, corruptions={"spikes": spikes})
    result = refocuser(spikes(test, 1, None).elements)
    assert (result.plain_logits.argmax(dim=1) == test.labels).float().mean() < 0.5
    assert (result.logits.argmax(dim=1) == test.labels).float().mean() > 0.95
    assert refocuser(test.elements).logits.argmax(dim=1).equal(test.labels)
    assert refocuser.evidence.labelled == labelled and f"the policy {refocuser.policy.name}." in str(refocuser.evidence)


def test_repair_is_off_where_it_wins_nothing():
    def shifted(samples, level, random):
        return Samples(samples.elements.roll(1, dims=2), samples.labels)

    refocuser = Refocuser(Largest()).calibrate(sets(200), corruptions={"shifted": shifted})
    assert refocuser.policy.name == "none" and refocuser.evidence.trials
    assert refocuser(spikes(sets(8), 1, None).elements).flagged.all()


@pytest.mark.parametrize("positive", [0, 8, 30, 150])
def test_a_model_that_rightly_rests_on_one_element_keeps_its_answers(positive):
    refocuser, x = Refocuser(Witness()).calibrate(bags(300, positive)), bags(200, 100)
    assert (refocuser(x).logits.argmax(dim=1) == Witness()(x).argmax(dim=1)).float().mean() >= 0.995


def test_what_is_named_stays():
    refocuser = Refocuser(Largest(), influence="feature-sum").calibrate(sets(100), corruptions={"spikes": spikes})
    assert {trial.influence for trial in refocuser.evidence.trials} == {"feature-sum"}
    named = Refocuser(Largest(), policy="fixed:5").calibrate(sets(100))
    assert named.policy.name == "fixed:5" and named.evidence is None


def test_too_few_samples_are_said_to_be():
    refocuser = Refocuser(Largest()).calibrate(sets(12))
    assert refocuser.policy.name == "none" and "at least 20 samples" in refocuser.evidence.reason


def test_a_higher_gate_scores_as_if_it_had_been_run():
    def trials(names):
        own = replace(trials_for(network), corruptions={"spikes": mild}, policies=names, surprise_policies=())
        readers = [Reader(network, provider("argmax"))]
        return {trial.policy: trial for trial in choose(readers, samples, own, (1.0, 0.5), 0)[1].trials}

    def mild(samples, level, random):
        elements = samples.elements.clone()
        elements[:, 0, : 2 * level] = 4
        return Samples(elements, samples.labels)

    network = Network(Largest())
    samples = network.samples(sets(120))
    derived, run = trials(("gated", "above:1/refocus")), trials(("gated:3", "above:3/refocus"))
    assert all(derived[name] == run[name] for name in run)
    assert derived["gated"].damaged != derived["gated:3"].damaged
    assert derived["gated"].edited > derived["gated:2"].edited >= derived["gated:3"].edited == 0


def test_of_policies_that_win_alike_the_one_that_edits_fewest_clean_samples_is_chosen():
    refocuser = Refocuser(Largest()).calibrate(sets(200), corruptions={"spikes": spikes})
    trials = refocuser.evidence.trials
    best = max(trial.damaged.accuracy for trial in trials)
    edits = {(trial.influence, trial.policy): trial.edited for trial in trials if trial.damaged.accuracy == best}
    assert edits[refocuser.provider.name, refocuser.policy.name] == 0 < max(edits.values())


def test_luck_on_clean_samples_does_not_lower_the_expected_cost():
    def cost(change, edited):
        clean = Change(accuracy=change, probability=change)
        rest = {"layer": None, "influence": "", "policy": "", "interval": (0, 0), "corruptions": {}}
        return expected_cost(Trial(clean=clean, damaged=clean, edited=edited, **rest), 100)

    assert 0 < cost(0, 0) < cost(0, 20) == cost(0.05, 20) < cost(-0.01, 20)
