import numpy as np
import pytest
import torch

from focuskit import FocuskitError, Recipe, Refocuser, Samples, open_model, refocus_train
from focuskit.modality.measures import MeasurePrior
from focuskit.predict import predict
from focuskit.training import transfer
from focuskit.training.head import fit_head, fit_prior
from focuskit_pointcloud.augment.heading import about_y
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.io.convention import turn_up

KINDS = {"seat": ("chair", 0.6), "desk": ("table", 1.0), "toy": ("table", 0.1)}


def scans(split, label, count):
    """Shapes of 96 points in metres, with z up, at any heading."""
    data, (name, radius) = Demo(), KINDS[label]
    samples = data.split(split)
    clouds = samples.elements[samples.labels == data.classes.index(name)][:count, :96]
    return radius * turn_up(about_y(clouds, torch.arange(float(count))).numpy(), "y", "z") + 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("furniture")
    (folder / "up.txt").write_text("z")
    for label in KINDS:
        (folder / label).mkdir()
        for at, cloud in enumerate(scans("train", label, 10)):
            np.save(folder / label / f"{at}.npy", cloud)
    return folder


@pytest.fixture(scope="module")
def training(folder, tmp_path_factory):
    return refocus_train(None, folder, tmp_path_factory.mktemp("model") / "model.safetensors", init="default")


def test_few_examples_change_only_the_head(training):
    before, after = (open_model(each).network.module.state_dict() for each in ("default", training.out))
    assert training.recipe.epochs == 0 and after["head.linear.weight"].shape == (3, 640)
    assert all(after[key].equal(before[key]) for key in after if not key.startswith("head."))
    assert training.calibration_samples == 24 and "only 24 samples" in training.notes[-1]


def test_shape_and_size_name_unseen_scans_under_the_remembered_axis(training):
    for label in KINDS:
        found = predict(scans("test", label, 4), training.out).predictions
        assert [each.refocused.label for each in found] == [label] * 4
        assert found[0].notes[0] == "z is up" and found[0].flagged is not None


def test_a_scan_in_another_unit_is_judged_by_its_shape_and_says_so(training):
    [found] = predict(1000 * scans("test", "seat", 1), training.out).predictions
    assert found.refocused.label == "seat" and "only its shape counted" in found.notes[-1]


def test_many_examples_are_fine_tuned(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "PLENTY", 8)
    seen = []

    def stop(epoch):
        seen.append(epoch.number)
        if epoch.number == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        refocus_train(None, folder, tmp_path / "model", init="default", steps=[], on_epoch=stop)
    assert seen == [0, 1]


def test_fine_tuning_that_harms_is_undone(folder, tmp_path):
    def mislead(batch, reader):
        return batch._replace(targets=batch.targets.roll(1, 1)) if reader.network.module.training else batch

    options = {"init": "default", "epochs": 2, "steps": [mislead], "learning_rate": 0.05, "validation": 0.4}
    training = refocus_train(None, folder, tmp_path / "model", **options)
    before, after = (open_model(each).network.module.embed.linear.weight for each in ("default", training.out))
    assert [epoch.number for epoch in training.history] == [0, 1, 2]
    assert training.best.number == 0 and after.equal(before)


def test_no_epochs_need_a_model_to_start_from(folder, tmp_path):
    with pytest.raises(FocuskitError, match="needs a model to start from"):
        refocus_train("compact", folder, tmp_path / "model", recipe=Recipe(epochs=0))


class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = torch.nn.Identity(), torch.nn.Linear(2, 2)

    def forward(self, elements):
        return self.head(self.body(elements).mean(dim=1))


def test_a_rare_class_counts_the_same_and_a_step_that_hides_the_class_is_dropped():
    def flip(batch, _):
        return batch._replace(elements=batch.elements * torch.randn(len(batch.mask), 1, 1).sign())

    labels, module = (torch.arange(60) < 6).long(), Mean()
    samples = Samples(torch.randn(60, 4, 2) + 2 * labels[:, None, None] - 1, labels)
    fit = fit_head(Refocuser(module, "body"), samples, [flip], 2)
    torch.testing.assert_close(module(samples.elements), fit.trained, atol=1e-4, rtol=0)
    assert fit.held_out.argmax(dim=1).equal(labels)
    assert module(torch.zeros(1, 4, 2)).softmax(dim=1)[0, 0].item() == pytest.approx(0.5, abs=0.2)


def test_measures_are_used_only_where_they_help():
    labels = torch.arange(40) % 2
    telling, noise = torch.randn(40, 3) / 10 + labels[:, None], torch.randn(40, 3)
    priors = [
        fit_prior(Samples(torch.zeros(40, 1, 3), labels, measures=each), torch.zeros(40, 2), torch.arange(40))
        for each in (telling, noise)
    ]
    assert priors[0](telling)[0].argmax(dim=1).equal(labels) and priors[1] is None
    odds, known = MeasurePrior.model_validate_json(priors[0].model_dump_json())(telling + 7)
    assert not known.any() and not odds.any()
