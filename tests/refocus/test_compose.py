import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import focuskit
from focuskit import FocuskitError, Refocuser, Step
from focuskit.refocus.combine import Mean
from focuskit.refocus.edits import Refocus
from focuskit.refocus.policies import policy
from focuskit.refocus.second_look import SecondLook
from focuskit.refocus.when import Flagged


class Loudest(nn.Module):
    def forward(self, x, mask=None):
        return self.logits_and_features(x, mask)[0]

    def logits_and_features(self, x, mask=None):
        return (x if mask is None else x * mask[..., None]).amax(dim=1), x


class Swap(focuskit.Edit):
    action = "swapped"

    def __call__(self, draft):
        return draft.elements.flip(2), draft.mask


def quiet(elements):
    return elements.amax(dim=1) < 5


def calibrated(given, **options):
    return Refocuser(Loudest(), influence="feature-sum", policy=given, **options).calibrate(torch.rand(200, 100, 2))


def one_loud():
    x = torch.rand(1, 100, 2, generator=torch.Generator().manual_seed(3)).repeat(2, 1, 1)
    x[1, 7, 0] = 30
    return x


STEPS = ["refocus", "fixed:9", "gated:2", "trim", "srs:0.5", "most:3", "flagged/to-normal", "above:2.5/outlying:3/mean"]


@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4))
def test_a_name_gives_the_policy_that_has_it(steps):
    assert policy("+".join(steps)).name == "+".join(steps)


def test_objects_and_spellings_share_one_name():
    assert Step(Refocus(40), Flagged(), Mean()).name == "flagged/refocus:40/mean"
    assert policy("gated:1.0").name == policy("gated").name == "gated"
    assert policy(["gated:2", Refocus()]) == policy("gated:2+refocus/replace")
    assert [step.name for step in policy("upright:2").steps] == ["above:2/to-normal", "turn/mean"]


def test_a_result_says_what_was_done_to_each_sample():
    result = calibrated([quiet, Step(Swap(), Flagged())], rule=focuskit.CalibratedRule(false_alarm=0.002))(one_loud())
    assert result.edits == [(), ("dropped", "swapped")] and result.flagged.tolist() == [False, True]
    assert not result.reasons[0] and result.reasons[1]
    assert result.logits[0].equal(result.plain_logits[0])
    assert result.logits[1].equal(result.stages[0].logits[1].flip(0)) and result.logits.max() <= 1


def test_the_false_alarm_rate_steers_a_policy_that_follows_the_verdict():
    x = torch.rand(200, 100, 2)
    for rate, (least, most) in ((0.5, (25, 80)), (1e-6, (0, 0))):
        result = calibrated("over/refocus:50", rule=focuskit.CalibratedRule(false_alarm=rate))(x)
        assert [bool(done) for done in result.edits] == (result.verdict == 1).tolist()
        assert least <= sum(map(bool, result.edits)) <= most


def test_a_mean_is_of_probabilities_and_stays_on_the_scale_of_the_logits():
    x = one_loud()[1:] + 20
    result = calibrated(Step(Swap(), combine=Mean()))(x)
    torch.testing.assert_close(result.logits.softmax(dim=1), torch.full((1, 2), 0.5))
    torch.testing.assert_close(result.logits.logsumexp(dim=1), result.plain_logits.logsumexp(dim=1))


def test_a_later_step_reads_what_the_earlier_one_left():
    x = torch.rand(3, 100, 2)
    x[:, :10] += 10
    chained, alone = calibrated([quiet, "refocus"])(x), calibrated("refocus")(x[:, 10:])
    assert chained.kept[:, 10:].equal(alone.kept) and chained.logits.equal(alone.logits)


def test_a_second_look_needs_only_its_correction():
    class Unswap(SecondLook):
        def correct(self, refocuser, elements, first):
            chosen = first.logits[:, 0] > 20
            return chosen, 2 * elements[chosen].flip(2)

    result = calibrated(Unswap(1e9))(one_loud())
    assert result.edits == [(), ("corrected",)] and result.logits[1].softmax(dim=0)[1] > 0.49


def test_a_filter_cannot_leave_the_model_with_too_little():
    result = calibrated(lambda elements: elements[:, 0] > 20, min_elements=2)(one_loud())
    assert result.kept.all() and result.edits == [(), ()]


def test_a_step_that_waits_for_a_verdict_does_nothing_before_calibration():
    result = Refocuser(Loudest(), policy="flagged/refocus:5")(one_loud())
    assert result.kept.all() and result.flagged is None


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("often/refocus", "unknown when"),
        ("flagged/gated", "whole policy"),
        ("a/b/c/d", "expected .WHEN/.EDIT"),
        ("pointguard+sor", "cannot be joined"),
        ("no_such_module:edit", "cannot import"),
        ("sor:a", "expected sor:K:ALPHA"),
        ("math:pi", "expected a policy"),
        ("sor", "is for points"),
        (lambda elements: elements[:, 0], "a boolean for each"),
        (lambda elements: elements.nothing, "failed: AttributeError"),
    ],
)
def test_a_bad_policy_is_named(given, cause):
    with pytest.raises(FocuskitError, match=cause):
        Refocuser(Loudest(), policy=given)(one_loud())


@pytest.mark.parametrize("field", ["policy", "influence"])
@pytest.mark.parametrize("form", ["{}", "gated+flagged/{}"])
def test_a_checkpoint_does_not_import_the_part_that_it_names(field, form, tmp_path, monkeypatch):
    (tmp_path / "stored_part.py").write_text("def part(points): ...")
    monkeypatch.syspath_prepend(tmp_path)
    model = focuskit.open_model("default", "cpu")
    setattr(model.card, field, form.format("stored_part:part"))
    model.save(tmp_path / "model.safetensors")
    with pytest.raises(FocuskitError, match="never runs code"):
        focuskit.open_model(tmp_path / "model.safetensors", "cpu").refocuser()
    assert "stored_part" not in sys.modules
