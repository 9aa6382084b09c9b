"""ONNX files against the refocusers that they were made from. The how-to on production has the default model."""

import numpy as np
import pytest
import torch
from torch import nn

import focuskit
from focuskit.refocus.policy import Filter
from focuskit.verdict.rules import SigmaRule
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.exporting import export
from focuskit_pointcloud.ops.sampling import resample

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")


class Own(nn.Module):
    """It takes `(B, 3, N)` and no mask, and its mean would notice a point that stood in for a dropped one."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Conv1d(3, 32, 1), nn.BatchNorm1d(32), nn.ReLU())
        self.head = nn.Linear(64, 5)

    def forward(self, x):
        x = self.embed(x)
        return (4 * self.head(torch.cat([x.amax(dim=2), x.mean(dim=2)], dim=1))).softmax(dim=1), x.mean()


class Branching(Own):
    def forward(self, x):
        return super().forward(x / 2 if x.abs().max() > 100 else x)


class Bound(Own):
    """Its pooling fixes the number of points in tracing. Under a maximum alone, a point may as well repeat."""

    def forward(self, x):
        top = nn.MaxPool1d(x.size(-1))(self.embed(x))[..., 0]
        return 20 * self.head(torch.cat([top, top], dim=1))


def clouds(size=1024):
    data = Demo()
    clean = data.split("test")[:4]
    sets = [clean, *(data.corrupt(clean, name, 5) for name in ("rotate", "add_global"))]
    return torch.cat([resample(each.elements, size, each.mask) for each in sets])


def calibrated(module, policy, influence="argmax"):
    data = resample(Demo().split("train").elements[:24], 128).mT
    return focuskit.Refocuser(module.eval(), influence=influence, policy=policy).calibrate(data, shares=(0.5, 1))


def run(path, points):
    return onnxruntime.InferenceSession(path).run(["logits", "focus", "flagged"], {"points": points.numpy()})


def assert_agree(outputs, result):
    logits, focus, flagged = outputs
    assert (logits.dtype, focus.dtype, flagged.dtype) == (np.float32, np.float32, bool)
    np.testing.assert_allclose(logits, result.logits, atol=0.02)
    np.testing.assert_allclose(focus, result.focus, atol=1e-3)
    assert flagged.tolist() == result.flagged.tolist()
    assert set(flagged.tolist()) == {True, False}
    assert np.abs(logits - result.plain_logits.numpy()).max() > 10 * np.abs(logits - result.logits.numpy()).max()


@pytest.mark.parametrize(
    ("module", "policy", "rule"),
    [(Own, "flagged/refocus+outlying/mean", None), (Bound, "adaptive", SigmaRule(beta=0.5))],
)
def test_a_module_without_a_mask_is_given_only_the_kept_points(module, policy, rule, tmp_path):
    refocuser, points = calibrated(module(), policy).changed(rule=rule), clouds(128)
    file = tmp_path / "own.onnx"
    file.write_bytes(b"\x08\x0a\x12\x08focuskit, an earlier export")
    assert export(refocuser, file)["convention"] == {"points": 128}
    assert_agree(run(file, points), refocuser(points.mT))


class Lowest(Filter):
    """It can be traced, and ONNX has no such operation."""

    keyword = "lowest"

    def keep(self, draft):
        return draft.elements[..., 1] <= draft.elements[..., 1].kthvalue(99, dim=1, keepdim=True).values


@pytest.mark.parametrize(
    ("module", "options", "said"),
    [
        (Own, {"policy": "srs"}, "the edit srs cannot be exported: it draws random"),
        (Own, {"policy": lambda points: points.numpy()[:, 1] < 0.9}, "the edit .*lambda.* cannot be exported"),
        (Own, {"policy": [Lowest(), "refocus"]}, "the edit lowest cannot be exported"),
        (Own, {"policy": "pointguard"}, "the policy pointguard cannot be exported"),
        (Own, {"policy": "none", "influence": "saliency"}, "the influence saliency cannot be exported"),
        (Branching, {"policy": "none"}, "the model cannot be exported"),
    ],
)
def test_what_cannot_be_exported_is_named(module, options, said, tmp_path, capfd):
    refocuser = calibrated(module(), **options)
    capfd.readouterr()
    with pytest.raises(focuskit.FocuskitError, match=said) as caught:
        export(refocuser, tmp_path / "model.onnx")
    assert "\n" not in str(caught.value) and capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_bad_requests_are_refused_and_nothing_is_lost(tmp_path):
    theirs = tmp_path / "theirs.onnx"
    theirs.write_bytes(b"\x08\x0a\x12\x07pytorch")
    for model, name, options, said in [
        ("default", "theirs.onnx", {}, "not an ONNX file that focuskit wrote"),
        ("default", "model.pt", {}, "has to end in .onnx"),
        ("default", "model.onnx", {"points": 8}, "points must be from 32"),
        ("default", "model.onnx", {"influence": "feature-sum"}, "run calibrate first"),
        (focuskit.Refocuser(Own()), "model.onnx", {}, "run calibrate first"),
    ]:
        with pytest.raises(focuskit.FocuskitError, match=said):
            export(model, tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == [theirs] and theirs.read_bytes().endswith(b"pytorch")
