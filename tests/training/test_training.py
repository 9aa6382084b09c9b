import copy
import math

import pytest
import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from focuskit import FocuskitError, Recipe, Refocuser, Samples, train
from focuskit.influence import ArgmaxCount
from focuskit.modality.recipe import hold_out
from focuskit.refocus.steps import TrainingBatch, TrainOnMixedShares, TrainOnShare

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
    assert history[-1].validation_accuracy > 0.8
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


@pytest.mark.parametrize(("step", "cut"), [(TrainOnShare(0.5, 0.5), 42), (TrainOnMixedShares(0.5, 0.5), 29)])
def test_algorithm_2_keeps_the_least_influential(samples, step, cut):
    refocuser, batch = Refocuser(Tiny(), "body"), TrainingBatch(samples.elements, samples.valid, samples.labels)
    kept, influence = step(batch, refocuser).mask, refocuser(samples.elements).influence
    assert kept.sum(dim=1).tolist() == [6] * cut + [12] * (42 - cut)
    assert ((influence * kept).amax(dim=1) <= influence.masked_fill(kept, 99).amin(dim=1)).all()


@pytest.mark.parametrize("keep", ["best", "last"])
def test_the_kept_epoch_is_restored(samples, keep):
    def mislead_later(batch, _):
        return batch._replace(targets=batch.targets.flip(1)) if len(weights) >= 2 else batch

    model, weights = Tiny(), []
    history = train(
        Refocuser(model, "body"),
        samples,
        RECIPE.changed(steps=[mislead_later], keep=keep),
        on_epoch=lambda _: weights.append(copy.deepcopy(model.state_dict())),
    )
    best = min(range(4), key=lambda at: history[at].validation_loss)
    assert best < 3
    torch.testing.assert_close(model.state_dict(), weights[best if keep == "best" else 3], atol=0, rtol=0)


def test_the_rate_warms_up_and_then_follows_a_cosine(samples):
    rates = []
    with register_optimizer_step_pre_hook(lambda optimizer, *_: rates.append(optimizer.param_groups[0]["lr"])):
        weights_after(samples, RECIPE.changed(warmup=0.25))
    middles = [(step + 0.5) / 20 for step in range(20)]
    assert rates == pytest.approx([0.05 * min(1, 4 * done) * math.cos(math.pi * done / 2) ** 2 for done in middles])


def test_objects_train_as_their_names_do(samples, tmp_path):
    named = RECIPE.changed(steps=["refocus:0.5"], training_influence="argmax")
    given = RECIPE.changed(steps=[TrainOnShare(0.5)], training_influence=ArgmaxCount())
    trained, _ = weights_after(samples, given, state_file=tmp_path / "state")
    torch.testing.assert_close(trained, weights_after(samples, named)[0], atol=0, rtol=0)
    assert weights_after(samples, given, state_file=tmp_path / "state")[0]["body.weight"].equal(trained["body.weight"])
    assert Recipe.model_validate_json(given.model_dump_json()) == given
    assert given.plain().steps == ()
