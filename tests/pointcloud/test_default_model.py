"""The shipped model's answers and verdicts on 20 demo shapes. A change here is a change that users see."""

import pytest

import focuskit
from focuskit_pointcloud.data.demo import Demo


@pytest.mark.parametrize(
    ("corruption", "level", "plain", "refocused", "verdicts", "focus"),
    [
        (None, 0, 18, 18, "..-........--.......", 0.0129),
        ("rotate", 5, 13, 18, "..-.-......--.......", 0.0125),
        ("add_global", 4, 12, 17, "++++++++++++++++++++", 0.4918),
        ("add_local", 3, 16, 16, "+++++++++++++++++.++", 0.1747),
        ("jitter", 5, 14, 15, ".....+..+....+.+..++", 0.0837),
    ],
)
def test_its_accuracy_and_verdicts(corruption, level, plain, refocused, verdicts, focus):
    model, data = focuskit.open_model("default", "cpu"), Demo()
    samples = data.split("test")[:20]
    samples = model.relabelled(data.corrupt(samples, corruption, level) if corruption else samples, data)
    result = model.refocuser()(samples.elements)
    assert (result.plain_logits.argmax(dim=1) == samples.labels).sum() == plain
    assert (result.logits.argmax(dim=1) == samples.labels).sum() == refocused
    assert "".join("-.+"[each + 1] for each in result.verdict.tolist()) == verdicts
    assert result.focus.mean().item() == pytest.approx(focus, abs=5e-4)
