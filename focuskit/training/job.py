"""From an architecture and a data set to a calibrated checkpoint."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.loading import open_data, open_model, pick_device
from focuskit.modality import Modality, Model, measures
from focuskit.modality.checkpoint import ModelCard
from focuskit.modality.recipe import NEW_CLASSES, Recipe, hold_out, part_of
from focuskit.network import Network
from focuskit.refocus.calibration import CALIBRATION_SAMPLES
from focuskit.support import distributed, kinds
from focuskit.support.errors import FocuskitError
from focuskit.support.guard import guard
from focuskit.training.loop import Epoch, best_epoch, train
from focuskit.training.start import Architecture, first_module, name_and_modality, take_weights
from focuskit.training.state import stored_identity
from focuskit.training.transfer import transfer, worth_fine_tuning

_HELD_OUT, _MOST_HELD = 100, 0.2  # a small data set holds out this many samples, but no more than this share
_FEWEST = 2  # values that make a profile
_FOR_FLAGS = 40  # with fewer calibration samples, the share of false alarms is far from certain


class Training(BaseModel):
    """The result of `refocus_train`.

    Attributes:
        best: the epoch whose weights are kept. With new classes, epoch 0 is the new last layer alone.
        calibration_samples: how many clean samples the verdicts rest on.
        notes: what was found or chosen, in plain words.
    """

    architecture: str
    data: str
    samples: int
    out: Path
    recipe: Recipe
    best: Epoch
    history: list[Epoch]
    calibration_samples: int = 0
    notes: list[str] = []


def refocus_train(
    architecture: Architecture | None,
    data: str | Path | Dataset,
    out: str | Path,
    *,
    recipe: str | Recipe | None = None,
    plain: bool = False,
    init: str | Path | Model | None = None,
    limit: int | None = None,
    resume: bool = False,
    device: str = "auto",
    on_epoch: Callable[[Epoch], None] | None = None,
    **changes: Any,
) -> Training:
    """Train on the data's training split, calibrate, and write the checkpoint to `out`.

    Args:
        architecture: a name, a class, or a module, of which a copy is trained. With None, it is that of `init`.
        recipe: one of the modality's by name, or your own. By default it suits the data and `init`.
        plain: leave out the recipe's refocusing.
        init: start from this model's weights. If the data has other classes, it gets a new last layer,
            and is fine-tuned only if there are enough samples or `epochs` asks for it.
        limit: train on a seeded sample of this many.
        resume: go on from `<out>.resume`, which exists while a run is unfinished.
        changes: new values for the recipe's fields, such as `epochs=10`; None changes nothing.
    """
    init = None if init is None else open_model(init, device)
    out = guard(out, kinds.CHECKPOINT, [data, *([init.name, init.modality.shipped.get(init.name)] if init else [])])
    state_file = _state_file(out, resume)
    architecture = _architecture(architecture, init)
    name, modality = name_and_modality(architecture, data)
    recipe = modality.recipe(recipe) if isinstance(recipe, str) else recipe
    data = open_data(data, init.modality if init else modality)

    changes = {field: value for field, value in changes.items() if value is not None}
    renews = init is not None and (init.card.classes != list(data.classes) or changes.get("epochs") == 0)
    samples = data.split("train").sample(limit, changes.get("seed", getattr(recipe, "seed", 0)))
    recipe = _recipe(recipe, changes, modality, samples, init, renews, state_file)
    recipe = recipe.plain() if plain else recipe
    if not recipe.epochs and not renews:
        raise FocuskitError("0 epochs fit only a new last layer, and that needs a model to start from")

    module = first_module(architecture, name, modality, len(data.classes), recipe, init).to(pick_device(device))
    if init is None:
        convention = modality.convention(samples)
    else:
        take_weights(module, init, len(data.classes) if renews else None)
        samples = replace(samples, elements=init.modality.conform(samples.elements, samples.valid))
        convention = {key: value for key, value in init.card.convention.items() if key != measures.KEY or not renews}
    card = ModelCard(
        modality=modality.name,
        architecture=name,
        arguments=getattr(module, "arguments", {}),
        classes=list(data.classes),
        convention=convention | dict(data.convention),
        influence=recipe.influence,
        policy=recipe.policy,
        trained_on=data.title if init is None else f"{data.title}, starting from {Path(init.name).name}",
        recipe=recipe,
    )
    model = Model(str(out), Network(module), card, modality)
    refocuser = model.refocuser(part_of(recipe.influence), part_of(recipe.policy))
    if renews:
        history, best = transfer(model, refocuser, samples, recipe, state_file, on_epoch or (lambda epoch: None))
    else:
        history = train(refocuser, samples, recipe, steps=modality.steps, state_file=state_file, on_epoch=on_epoch)
        best = best_epoch(history, recipe)
    calibration_samples = _calibrate(model, samples, recipe)
    if distributed.is_first():
        model.save(out)
        state_file.unlink(missing_ok=True)
    distributed.wait_for_all()
    return Training(
        architecture=name,
        data=data.title,
        samples=len(samples),
        out=out,
        recipe=recipe,
        best=best,
        history=history,
        calibration_samples=calibration_samples,
        notes=[*data.notes, *_notes(card, calibration_samples)],
    )


def _state_file(out: Path, resume: bool) -> Path:
    state_file = out.with_name(f"{out.name}.resume")
    if state_file.exists() and not resume:
        raise FocuskitError(f"{state_file} holds an unfinished run; go on with --resume, or delete it")
    if resume and out.exists() and not state_file.exists():
        raise FocuskitError(f"there is no run to resume, and {out} is finished; leave out --resume to replace it")
    return state_file


def _architecture(given: Architecture | None, init: Model | None) -> Architecture:
    if given is not None:
        return given
    if init is None:
        raise FocuskitError("name an architecture, or a model to start from")
    if init.card.architecture not in init.modality.architectures:
        raise FocuskitError(f"{init.name} is a module of your own, which cannot be rebuilt; use focuskit.train")
    return init.card.architecture


def _recipe(
    given: Recipe | None,
    changes: dict[str, Any],
    modality: Modality,
    samples: Samples,
    init: Model | None,
    renews: bool,
    state_file: Path,
) -> Recipe:
    """The given recipe or the one that suits the run, with the changes."""
    recipe = given or modality.recipe(NEW_CLASSES if renews and NEW_CLASSES in modality.recipes else "default")
    suited: dict[str, Any] = {}
    if renews and given is None and not worth_fine_tuning(samples):
        suited["epochs"] = 0
    if init is not None and not renews:
        suited["head"] = (init.card.recipe or Recipe()).head
    if "validation" not in recipe.model_fields_set:
        few = min(0.5, _FEWEST / len(samples))
        suited["validation"] = max(recipe.validation, min(_MOST_HELD, _HELD_OUT / len(samples)), few)
        if state_file.exists():
            suited["validation"] = stored_identity(state_file)["validation"]
    if "influence" in changes:  # one that is asked for is also the one to train with
        suited["training_influence"] = changes["influence"]
    try:
        return recipe.changed(**suited | changes)
    except ValidationError as error:
        first = error.errors()[0]
        raise FocuskitError(f"the recipe's {first['loc'][0]} is wrong: {first['msg'].lower()}") from None


def _calibrate(model: Model, samples: Samples, recipe: Recipe) -> int:
    """Calibrate on samples that the network's features were not trained on, and say how many those were."""
    options: dict[str, Any] = {"trained": True}
    if recipe.epochs:
        training, samples = hold_out(samples, recipe)
        options = {"training": training.sample(CALIBRATION_SAMPLES, recipe.seed)}
    samples = samples.sample(CALIBRATION_SAMPLES, recipe.seed)
    if len(samples) * len(model.modality.calibration_shares) < _FEWEST:
        return 0
    model.calibrate(samples, part_of(recipe.influence), recipe.seed, part_of(recipe.policy), **options)
    return len(samples)


def _notes(card: ModelCard, calibration_samples: int) -> list[str]:
    notes = []
    if measures.KEY in card.convention:
        notes.append("size tells these classes apart, so `predict` uses it on files in the unit of the training files")
    if not calibration_samples:
        notes.append(f"too few samples were held out for verdicts; run `focuskit calibrate` on {_FOR_FLAGS} or more")
    elif calibration_samples < _FOR_FLAGS:
        notes.append(
            f"the verdicts rest on only {calibration_samples} samples, and a steady rate of false alarms needs "
            f"{_FOR_FLAGS}; run `focuskit calibrate` on more clean samples"
        )
    return notes
