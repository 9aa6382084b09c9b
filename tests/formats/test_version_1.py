"""What release 0.1.0 stored opens whole. The files in `v1` were written by it and are never changed.

Their data is from `demo`. The checkpoints hold a repeating pattern in place of trained weights, so
that they compress; `logits.json` is what each gave for `cloud.npy`.
"""

import json
import lzma
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors
import torch
from torch import nn

import focuskit
from focuskit.evaluation.certify import Certification
from focuskit.results.document import Report
from focuskit_pointcloud.data import open_clouds

STORED = Path(__file__).parent / "v1"
LOGITS = json.loads((STORED / "logits.json").read_text())
CLOUD = torch.from_numpy(np.load(STORED / "cloud.npy"))
CLASSES = ("bookshelf", "bottle", "bowl", "chair", "cone", "lamp", "laptop", "sofa", "stairs", "table")


def within(opened, stored):
    """What was opened, less the fields that later releases added."""
    if isinstance(stored, dict):
        return {key: within(opened[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [within(*pair) for pair in zip(opened, stored, strict=True)]
    return opened


def assert_whole(opened, text):
    stored = json.loads(text)
    assert within(opened.model_dump(mode="json"), stored) == stored


def assert_same_clouds(samples, path):
    with h5py.File(path) as file:
        np.testing.assert_array_equal(samples.elements, file["data"])
        np.testing.assert_array_equal(samples.labels, file["label"][:, 0])


@pytest.mark.parametrize("name", LOGITS)
def test_a_checkpoint_keeps_its_card_and_its_answer(name, tmp_path):
    (path := tmp_path / "model").write_bytes(lzma.decompress((STORED / f"{name}.safetensors.xz").read_bytes()))
    model = focuskit.open_model(path, "cpu")
    with safetensors.safe_open(path, "pt") as file:
        assert_whole(model.card, file.metadata()["focuskit"])
    result, expected = model.refocuser()(CLOUD[None]), torch.tensor(LOGITS[name])
    torch.testing.assert_close(result.plain_logits[0], expected, rtol=0, atol=0.01 * expected.abs().max().item())
    assert 0 <= result.p_value.item() <= 1


def test_a_profile_gives_the_same_verdicts():
    profile = focuskit.FocusProfile.model_validate_json(text := (STORED / "profile.json").read_text())
    assert_whole(profile, text)
    np.testing.assert_allclose(profile.moments([256]), [[0.0616], [0.013]], atol=1e-4)
    assert focuskit.CalibratedRule().verdict(profile, [0, 0.06, 0.3], [256] * 3).tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("name", "rows", "views", "headline"),
    [
        ("analysis", 72, 0, "92.9% to 94.3%"),
        ("analysis-with-views", 12, 6, "clean accuracy at 100.0%"),
        ("predictions", 2, 1, "chair (81%)"),
        ("cleaning", 1, 1, "1 outlier among 301 points"),
        ("attack", 2, 1, "0.0% of 2 clouds"),
    ],
)
def test_a_result_gives_its_rows_and_its_report(name, rows, views, headline):
    result = focuskit.open_runs(path := STORED / f"{name}.json")
    assert_whole(result, path.read_text())
    report = result.report()
    assert len(list(result.records())) == rows and headline in report.headline
    assert sum(card.view is not None for card in report.browser.cards) == views


def test_a_certification():
    result = Certification.model_validate_json(text := (STORED / "certification.json").read_text())
    assert_whole(result, text)
    assert result.certified_size == [1, 4, 8] and result.curve[0].accuracy == pytest.approx(1 / 3)


def test_a_report_gives_its_page():
    report = Report.model_validate_json(text := (STORED / "report.json").read_text())
    assert_whole(report, text)
    assert "chair.ply is classed as chair (81%)" in report.html()


def test_adversarial_clouds():
    data = open_clouds(str(STORED / "adversarial.h5"))
    assert (data.title, data.classes, data.targets.tolist()) == ("demo shapes under ifgm", CLASSES, [3, 6])
    assert_same_clouds(data.split("test"), STORED / "adversarial.h5")
    assert data.split("train").labels.equal(open_clouds("demo").split("train").labels)


def test_a_corrupted_set():
    data = open_clouds(str(folder := STORED / "corrupted"))
    assert (data.title, data.classes, data.suite) == ("demo shapes, corrupted", CLASSES, ("dropout_global",))
    assert_same_clouds(data.split("test"), folder / "clean.h5")
    for level, size in enumerate((768, 640, 512, 384, 256), 1):
        samples = data.corrupted("dropout_global", level)
        assert samples.elements.shape == (1, size, 3)
        assert_same_clouds(samples, folder / f"dropout_global_{level - 1}.h5")


class Tiny(nn.Module):
    def __init__(self):
        super().__init__()
        self.features, self.head = nn.Linear(3, 8), nn.Linear(8, 3)

    def forward(self, points):
        return self.head(self.features(points).amax(1))


def test_a_run_goes_on_from_its_training_state(tmp_path):
    state, run = Path(shutil.copy(STORED / "training.resume", tmp_path)), []
    history = focuskit.train(
        focuskit.Refocuser(Tiny(), layer="features"),
        focuskit.Samples(CLOUD.view(6, 50, 3), torch.arange(6) % 3),
        focuskit.Recipe(epochs=2, batch_size=2),
        state_file=state,
        on_epoch=run.append,
    )
    assert [epoch.number for epoch in run] == [2] and history[0].loss == 1.1488313674926758
