"""Teaching a trained network new classes: a new last layer first, and then fine-tuning if the recipe has epochs."""

import copy
from collections.abc import Callable
from pathlib import Path

import torch

from focuskit.data.samples import Samples
from focuskit.modality import Model, measures
from focuskit.modality.recipe import Recipe, held_rows, hold_out
from focuskit.refocus.refocuser import Refocuser
from focuskit.support.errors import FocuskitError
from focuskit.support.seeding import seeded
from focuskit.training.head import fit_head, fit_prior
from focuskit.training.loop import Epoch, best_epoch, build_steps, scored, train, training_reader, validation_logits

PLENTY = 100  # samples in a typical class, from which fine-tuning pays


def worth_fine_tuning(samples: Samples) -> bool:
    """Whether there are enough samples to change more than the last layer."""
    return int(samples.labels.unique(return_counts=True)[1].median()) >= PLENTY


def transfer(
    model: Model,
    refocuser: Refocuser,
    samples: Samples,
    recipe: Recipe,
    state_file: Path,
    on_epoch: Callable[[Epoch], None],
) -> tuple[list[Epoch], Epoch]:
    """Fit the model to its card's classes. Returns the epochs and the one that is kept; the new layer alone is 0.

    Without epochs, the layer is fitted on all samples and validated by folds. If the samples' measures
    help to tell the classes apart, they go on the card.
    """
    classes, module = len(model.card.classes), model.network.module
    if len(samples.labels.unique()) < 2:
        raise FocuskitError("new classes need training samples of at least 2 classes")
    training, validation = hold_out(samples, recipe) if recipe.epochs else (samples, samples)
    with seeded(model.network.device, recipe.seed):
        steps = build_steps(recipe, model.modality.steps)
        fit = fit_head(training_reader(refocuser, recipe), training, steps, classes)
        logits = validation_logits(refocuser, validation) if recipe.epochs else fit.held_out
    loss = scored(fit.trained, training.labels, recipe)[0]
    kept = Epoch.of(0, loss, scored(logits, validation.labels, recipe))
    history, held = [kept], torch.arange(len(samples))
    on_epoch(kept)
    if recipe.epochs:
        before, held = copy.deepcopy(module.state_dict()), torch.from_numpy(held_rows(len(samples), recipe))
        tuned = train(refocuser, samples, recipe, steps=model.modality.steps, state_file=state_file, on_epoch=on_epoch)
        history += tuned
        best = best_epoch(tuned, recipe)
        if recipe.keep == "last" or _merit(best) > _merit(kept):
            kept, logits = best, validation_logits(refocuser, validation)
        else:
            module.load_state_dict(before)
    prior = fit_prior(samples, logits, held)
    if prior is not None:
        model.card.convention[measures.KEY] = prior.model_dump()
    module.eval()
    return history, kept


def _merit(epoch: Epoch) -> tuple[float, float]:
    """Accuracy comes first, since only fine-tuning scales its logits to the recipe's smoothed loss."""
    return epoch.validation_accuracy, -epoch.validation_loss
