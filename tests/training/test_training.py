import pytest
import torch
from torch import nn

from focuskit import FocuskitError, Recipe, Refocuser, Samples, train
from focuskit.refocus.steps import TrainingBatch, TrainOnShare
from focuskit.training.loop import hold_out

RECIPE = Recipe(epochs=4, batch_size=8, learning_rate=0.05, validation=0.2)


class Tiny(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body, self.head = nn.Linear(2, 16), nn.Sequential(nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 2))

    def forward(self, x):
        return self.head(self.body(x).amax(dim=1))


@pytest.fixture
def samples():
    labels = torch.arange(42) % 2  # 33 to train on: batches of 8 would leave one alone
    return Samples(torch.randn(42, 12, 2) + 3 * labels[:, None, None], labels)


def weights_after(samples, recipe=RECIPE, **options):
    history = train(Refocuser(model := Tiny(), "body"), samples, recipe, **options)
    return model.state_dict(), history


def test_it_learns_and_one_seed_gives_one_result(samples):
    weights, history = weights_after(samples)
    assert history[-1].validation_accuracy == 1
    torch.testing.assert_close(weights_after(samples)[0], weights, atol=0, rtol=0)
    assert not weights_after(samples, RECIPE.model_copy(update={"seed": 1}))[0]["body.weight"].equal(
        weights["body.weight"]
    )


def test_a_killed_run_ends_as_an_unbroken_one(samples, tmp_path):
    def kill(epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        weights_after(samples, state_file=tmp_path / "state", on_epoch=kill)
    with pytest.raises(FocuskitError, match="its epochs is 4, not 9"):
        weights_after(samples, RECIPE.model_copy(update={"epochs": 9}), state_file=tmp_path / "state")
    seen = []
    weights, history = weights_after(samples, state_file=tmp_path / "state", on_epoch=seen.append)
    assert [epoch.number for epoch in seen] == [3, 4]
    assert history == weights_after(samples)[1]
    torch.testing.assert_close(weights, weights_after(samples)[0], atol=0, rtol=0)


def test_an_epoch_sees_each_training_sample_once_and_no_validation_sample(samples):
    seen = []

    def spy(batch, _):
        seen.extend(batch.elements[:, 0, 0].tolist())
        return batch

    weights_after(samples, RECIPE.model_copy(update={"epochs": 1, "steps": ("spy",)}), steps={"spy": lambda: spy})
    training, validation = hold_out(samples, RECIPE)
    assert sorted(seen) == sorted(training.elements[:, 0, 0].tolist())
    assert len(seen) + len(validation) == len(samples)


def test_algorithm_2_keeps_the_least_influential(samples):
    refocuser, batch = Refocuser(Tiny(), "body"), TrainingBatch(samples.elements, samples.valid, samples.labels)
    kept, influence = TrainOnShare(0.5, 0.5)(batch, refocuser).mask, refocuser(samples.elements).influence
    assert (kept.sum(dim=1) == 6).all()
    assert ((influence * kept).amax(dim=1) <= influence.masked_fill(kept, 99).amin(dim=1)).all()
