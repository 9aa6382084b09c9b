from dataclasses import replace

import numpy as np
import pytest
import torch

import focuskit
from focuskit.verdict import fitting
from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit.verdict.detectors import Dissent, Energy, Standout, Surprise
from focuskit.verdict.judge import Judge


def test_clean_samples_are_flagged_at_the_rate_asked_for(calibrated, rings):
    clean = rings(3000, seed=1)
    result = calibrated(clean)
    others = (calibrated.changed().calibrate(rings(400, seed=seed), (1.0,))(clean) for seed in (5, 6, 7))
    assert 0.035 < torch.cat([each.flagged for each in (result, *others)]).float().mean() < 0.065
    assert [bool(words) for words in result.reasons] == result.flagged.tolist()
    lax = calibrated.changed(rule=focuskit.CalibratedRule(false_alarm=0.3))
    assert 0.25 < lax(clean).flagged.float().mean() < 0.35
    papers = calibrated.changed(rule=focuskit.SigmaRule())(clean)
    assert papers.flagged.equal(result.flagged | (papers.verdict != 0))
    assert [bool(words) for words in papers.reasons] == papers.flagged.tolist()


@pytest.mark.parametrize("size", [6, 12, 100, 600])
def test_other_sizes_are_not_flagged_for_their_size(calibrated, rings, size):
    samples = rings(200, size, seed=2)
    assert calibrated(samples).flagged.float().mean() < 0.12
    assert calibrated(3 * torch.randn_like(samples[:10])).flagged.all()


def test_one_odd_element_is_found_named_and_dropped(calibrated, rings):
    samples = rings(50, seed=3)
    samples[:, 7] = torch.tensor([0.0, 0, 0, 0, -1])
    result = calibrated.changed(policy="flagged/surprising:4")(samples)
    assert result.flagged.all() and all(any("surprising" in word for word in words) for words in result.reasons)
    assert not result.kept[:, 7].any() and result.kept.sum(dim=1).float().mean() > 22


def test_the_most_surprising_go_even_below_the_threshold(calibrated, rings):
    samples = rings(20, seed=3)
    samples[:, 7] = torch.tensor([0.0, 0, 0, 0, -1])
    assert calibrated.changed(policy="surprising:99")(samples).kept.all()
    kept = calibrated.changed(policy="surprising:99:2")(samples).kept
    assert not kept[:, 7].any() and (kept.sum(dim=1) == 22).all()
    assert (calibrated.changed(policy="surprising:99:30")(samples).kept.sum(dim=1) == 12).all()
    with pytest.raises(focuskit.FocuskitError, match="whole number from 0"):
        calibrated.changed(policy="surprising:2:0.5")


def test_surprise_is_an_influence(stranger, rings):
    refocuser = focuskit.Refocuser(stranger, influence="surprise", policy="none").calibrate(rings(100), (1.0,))
    samples = rings(300, seed=3)
    assert (refocuser(samples).verdict != 0).float().mean() < 0.12
    samples[:, 7] = torch.tensor([0.0, 0, 0, 0, -1])
    result = refocuser(samples)
    assert (result.influence.argmax(dim=1) == 7).all() and (result.verdict == focuskit.Verdict.OVER).all()


def test_batch_mates_padding_and_order_change_nothing(calibrated, rings):
    samples = [rings(1, size, seed=size)[0] for size in (9, 24, 40)]
    together = calibrated(*focuskit.pad(samples)).joint_p_value
    alone = torch.cat([calibrated(each.flip(0)[None]).joint_p_value for each in samples])
    torch.testing.assert_close(together, alone, atol=2e-3, rtol=0)


def evidence(features):
    mask = torch.ones(features.shape[:2], dtype=torch.bool)
    influence = features.abs().sum(dim=2)
    return Evidence(features, mask, features[:, 0, :3], influence, focuskit.focus(influence), {"only": features})


def fitted(features, **options):
    return Judge().fit(lambda share, layers: [evidence(features)], (1.0,), "argmax", ["only"], **options)


def judged(judge, features):
    return judge(judge.measure(evidence(features)), torch.full((len(features),), features.shape[1]))


@pytest.mark.parametrize("count", [10, 30])
def test_few_samples_of_many_channels_keep_the_rate_and_still_flag(count):
    rates, found = [], []
    for _ in range(20):
        judge = fitted(torch.randn(count, 6, 48))
        rates.append(judged(judge, torch.randn(200, 6, 48)).flagged.float().mean())
        found.append(judged(judge, 3 * torch.randn(5, 6, 48)).flagged.float().mean())
    assert 0.01 < np.mean(rates) < 0.08 and np.mean(found) > 0.9


def test_too_few_samples_are_flagged_by_focus_alone():
    judge = fitted(torch.randn(7, 6, 4))
    said = judged(judge, torch.randn(200, 6, 4) ** 3)
    assert judge.panel is None and said.flagged.any() and said.flagged.equal(said.verdict != 0)


def test_training_samples_count_as_normal_and_set_no_threshold():
    held_out, elsewhere = torch.randn(60, 6, 4), torch.randn(220, 6, 4) + 6
    taught = fitted(held_out, training=lambda share, layers: [evidence(elsewhere[20:])], trained=True)
    scores = [judge.measure(evidence(elsewhere[:20]))["scores"][:, :2] for judge in (fitted(held_out), taught)]
    assert (scores[1] < scores[0] - 1).all() and len(taught.panel.clean) == 60
    assert [(each.kind, each.weight) for each in taught.panel.detectors] == [("surprise", 1), ("novelty", 2)]


def test_a_detector_of_ones_own_joins_in():
    class Marked(Detector):
        kind, reason = "marked", "marked: two values are equal"

        def score(self, evidence):
            return Score((evidence.elements[:, 0, 0] == evidence.elements[:, 1, 0]).float())

    judge, samples = fitted(torch.randn(60, 6, 4), more=[Marked()]), torch.randn(300, 6, 4)
    assert judged(judge, samples).flagged.float().mean() < 0.12
    samples[:, 0, 0] = samples[:, 1, 0]
    assert {words[0] for words in judged(judge, samples).reasons} == {Marked.reason}


def test_weights_decide_who_is_heard():
    features, faint = torch.randn(200, 6, 4), torch.randn(300, 6, 4)
    faint[:, 0, :3] = 0.3 * faint[:, 0, :3] - 1.2
    usual = fitted(features, more=[Energy()])
    keen = fitted(features, more=[Energy(weight=50), Surprise("only", weight=0)])
    assert [each.kind for each in keen.panel.detectors] == ["novelty", "confidence", "energy"]
    assert judged(keen, faint).flagged.float().mean() > judged(usual, faint).flagged.float().mean() + 0.2


def test_a_standout_scores_by_one_element_however_long_the_sample():
    detector, features = Standout("only").fit(torch.randn(500, 4), 6), torch.randn(2, 400, 4)
    features[1, 7] = 6
    score = detector.score(evidence(features))
    assert score.samples[1] > score.samples[0] + 1.5 and score.elements[1].argmax() == 7


def test_elements_of_another_class_dissent():
    def voting(labels):
        return 3 * torch.eye(4)[labels] + 0.3 * torch.randn(*labels.shape, 4)

    detector = Dissent("only")
    rows = detector.rows(evidence(voting(torch.randint(2, (100, 1)).expand(-1, 9))))
    detector = detector.fit(rows.flatten(0, 1), 9)
    united, divided, unseen = detector.score(evidence(voting(torch.tensor([[1] * 9, [1] * 6 + [0] * 3, [2] * 9]))))[0]
    assert united < -0.3 and divided > 0.3 and unseen == 0


def test_features_that_overflow_are_flagged():
    judge = fitted(torch.randn(30, 6, 4))
    seen = evidence(torch.randn(2, 6, 4))
    broken = seen._replace(features={"only": torch.stack([torch.full((6, 4), 3e38), torch.full((6, 4), torch.nan)])})
    assert judge(judge.measure(broken), torch.tensor([6, 6])).flagged.all()


def test_the_first_pass_is_kept_only_within_the_bound(monkeypatch):
    features, passes = torch.randn(40, 6, 4), []

    def read(share, layers):
        passes.append(share)
        return map(evidence, features.split(10))

    kept = Judge().fit(read, (1.0,), "argmax", ["only"])
    monkeypatch.setattr(fitting, "_MOST_KEPT_BYTES", 5000)
    again = replace(kept, panel=None).fit(read, (1.0,), "argmax", ["only"])
    assert len(passes) == 3 and kept.panel.clean.equal(again.panel.clean)
