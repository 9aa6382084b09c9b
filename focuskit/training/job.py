"""From an architecture and a data set to a checkpoint with its profile."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from focuskit.data.dataset import Dataset
from focuskit.loading import open_data, open_model, pick_device
from focuskit.modality import Model, installed
from focuskit.modality.checkpoint import ModelCard, load_weights
from focuskit.modality.recipe import Recipe, hold_out
from focuskit.network import Network
from focuskit.support import distributed, kinds
from focuskit.support.errors import FocuskitError
from focuskit.support.guard import guard
from focuskit.support.registry import choose
from focuskit.training.calibrate import CALIBRATION_SAMPLES
from focuskit.training.loop import Epoch, best_epoch, train


class Training(BaseModel):
    """The result of `refocus_train`."""

    architecture: str
    data: str
    samples: int
    out: Path
    recipe: Recipe
    best: Epoch
    history: list[Epoch]


def refocus_train(
    architecture: str,
    data: str | Path | Dataset,
    out: str | Path,
    *,
    recipe: str | Recipe = "default",
    plain: bool = False,
    init: str | Path | Model | None = None,
    limit: int | None = None,
    resume: bool = False,
    device: str = "auto",
    on_epoch: Callable[[Epoch], None] | None = None,
    **changes: Any,
) -> Training:
    """Train on the data's training split and write the checkpoint to `out`.

    Args:
        recipe: one of the modality's by name, or your own.
        plain: leave out the recipe's refocusing.
        init: start from the weights of this model, of the same architecture and classes.
        limit: train on a seeded sample of this many.
        resume: go on from `<out>.resume`, which exists while a run is unfinished.
        changes: to the recipe's fields, such as `epochs=10`; None changes nothing.
    """
    init = None if init is None else open_model(init, device)
    out = guard(out, kinds.CHECKPOINT, [data, *([init.name, init.modality.shipped.get(init.name)] if init else [])])
    state_file = out.with_name(f"{out.name}.resume")
    if state_file.exists() and not resume:
        raise FocuskitError(f"{state_file} holds an unfinished run; go on with --resume, or delete it")
    if resume and out.exists() and not state_file.exists():
        raise FocuskitError(f"there is no run to resume, and {out} is finished; leave out --resume to replace it")
    owners = {name: modality for modality in installed().values() for name in modality.architectures}
    modality = choose("architecture", architecture, owners)
    recipe = modality.recipe(recipe) if isinstance(recipe, str) else recipe
    changes = {name: value for name, value in changes.items() if value is not None}
    if "influence" in changes:  # one that is asked for is also the one to train with
        changes.setdefault("training_influence", changes["influence"])
    recipe = recipe.changed(**changes)
    recipe = recipe.plain() if plain else recipe
    target = pick_device(device)
    data = open_data(data, modality)
    samples = data.split("train").sample(limit, recipe.seed)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(recipe.seed)
        module = modality.build(architecture, len(data.classes), recipe).to(target)
    if init is not None:
        if init.card.classes != list(data.classes):
            raise FocuskitError(f"{init.name} cannot be the start: its classes are not those of {data.title}")
        load_weights(module, init.network.module.state_dict(), init.name)
    card = ModelCard(
        modality=modality.name,
        architecture=architecture,
        arguments=getattr(module, "arguments", {}),
        classes=list(data.classes),
        convention=modality.convention(samples),
        influence=recipe.influence,
        policy=recipe.policy,
        trained_on=data.title if init is None else f"{data.title}, starting from {Path(init.name).name}",
        recipe=recipe,
    )
    model = Model(str(out), Network(module), card, modality)
    history = train(model.refocuser(), samples, recipe, steps=modality.steps, state_file=state_file, on_epoch=on_epoch)
    model.calibrate(hold_out(samples, recipe)[1].sample(CALIBRATION_SAMPLES, recipe.seed), seed=recipe.seed)
    if distributed.is_first():
        model.save(out)
        state_file.unlink()
    distributed.wait_for_all()
    return Training(
        architecture=architecture,
        data=data.title,
        samples=len(samples),
        out=out,
        recipe=recipe,
        best=best_epoch(history, recipe),
        history=history,
    )
