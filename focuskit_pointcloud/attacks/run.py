"""Attacking a data set's test clouds: what `focuskit attack` runs."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor

from focuskit.data.batch import close_up, pad
from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples, sample_indices
from focuskit.data.sources import cache_folder
from focuskit.loading import open_data, open_model
from focuskit.modality import Model
from focuskit.support.cache import cache_key
from focuskit.support.distributed import shared_map
from focuskit.support.errors import FocuskitError
from focuskit.support.files import atomic
from focuskit.support.guard import guard
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks import ATTACKS, Attack, NoAttack, build_attack
from focuskit_pointcloud.attacks.base import DRAWS
from focuskit_pointcloud.attacks.measure import measure
from focuskit_pointcloud.attacks.result import AttackResult, CloudResult
from focuskit_pointcloud.attacks.view import attack_view
from focuskit_pointcloud.data import SOURCES
from focuskit_pointcloud.data.adversarial import Adversarial, write_adversarial
from focuskit_pointcloud.data.kinds import SAVED_ATTACK
from focuskit_pointcloud.defenses import FIT_STEPS, DefenseLike, defend, defense_name

_CPU_BATCH, _GPU_BATCH = 4, 64
_CALIBRATION = 128
_IMPORTED = re.compile(r":[^\W\d]|:<")  # `module:name`, where a built-in part has only numbers after its colons
_ROWS = TypeAdapter(list[CloudResult])


def run_attack(
    model: str | Path | Model,
    data: str | Path | Dataset,
    attack: str | Attack,
    defense: DefenseLike = "none",
    *,
    settings: Mapping[str, Any] | None = None,
    adaptive: bool = False,
    targeted: bool = False,
    surrogate: str | Path | Model | None = None,
    draws: int = DRAWS,
    fit_steps: int = FIT_STEPS,
    upsampler: Path | None = None,
    limit: int | None = None,
    save: str | Path | None = None,
    views: int = 0,
    seed: int = 0,
    device: str = "auto",
) -> AttackResult:
    """Attack the defended model on the test split.

    Each finished batch is kept in the cache until the run ends, so that the same call goes on
    where a broken run stopped, to the same result. A run with your own attack or defense always
    starts again, since its code may have changed.

    Args:
        settings: changes to the attack's settings, such as `{"steps": 5}`.
        adaptive: take gradients through the defense, over `draws` draws if it is random. Otherwise
            they come from the `surrogate`, which by default is the undefended model.
        targeted: aim each cloud at a random other class.
        fit_steps: goes to `defend`, as does `upsampler`.
        save: an `.h5` file for the adversarial clouds, which opens as a data set.
        views: how many clouds the result holds for a page to draw.
    """
    attack = build_attack(attack, **(settings or {})) if isinstance(attack, str) else attack
    if targeted and not attack.can_target:
        raise FocuskitError(f"{attack.name} has no targeted form")
    if adaptive and surrogate is not None:
        raise FocuskitError("an adaptive attack uses the defended model's own gradients, not a surrogate's")
    if save is not None:
        if Path(save).suffix != ".h5":
            raise FocuskitError(f"adversarial clouds are saved as .h5, got {Path(save).name}")
        save = guard(save, SAVED_ATTACK, [getattr(data, "path", data), model, surrogate, upsampler])
    model = open_model(model, device)
    if model.modality.name != "pointcloud":
        raise FocuskitError(f"there are no attacks on {model.modality.name} models")
    place, source, data = model.network.device, _source(data), open_data(data, model.modality)
    model = model.for_data(data)
    other = model if surrogate is None else open_model(surrogate, place).for_data(data)
    if other.card.classes != model.card.classes:
        raise FocuskitError(f"the surrogate {other.name} has other classes than {model.name}")
    labels, indices = model.labels_for(data), sample_indices(len(data.split("test")), limit, seed)
    test, targets = data.split("test")[indices], _targets(data, attack, targeted, seed)
    targets = None if targets is None else targets[indices]
    for each in (model, other):
        if each.refocuser().profile is None and (each is model or attack.name == "in-focus"):
            each.calibrate(each.held_out(data).sample(_CALIBRATION, seed), seed=seed)
    victim = defend(model, defense, data, fit_steps=fit_steps, upsampler=upsampler, seed=seed)
    undefended = victim is victim.plain and surrogate is None
    guide = None if adaptive or undefended else defend(other)

    weights = [*victim.state_dict().values(), *other.network.module.state_dict().values()]
    name = defense_name(defense)
    resumable = type(attack) in ATTACKS.values() and not _IMPORTED.search(name)
    run = attack, name, adaptive, draws, seed, place.type, model.card, indices.tolist(), targets
    folder = cache_folder() / "attacks" / cache_key(*run, test.elements, test.valid, labels[test.labels], *weights)
    batches = _batches(test, _CPU_BATCH if place.type == "cpu" else _GPU_BATCH)

    def run_batch(number: int) -> list[tuple[int, tuple[CloudResult, Tensor]]]:
        rows = batches[number]
        path = folder / f"{number}.safetensors"
        if resumable and path.is_file():
            results, points = _load(path)
        else:
            batch = Samples(close_up(test.elements[rows], test.valid[rows])[0], labels[test.labels[rows]]).to(place)
            aims = None if targets is None else labels[targets[rows]].to(place)
            with seeded(place, seed, number, 2):
                outcome = attack(victim, batch.elements, batch.labels, aims, surrogate=guide, draws=draws)
            draw = seed << 32 | number
            results = measure(victim, model.refocuser(), batch, outcome, indices[rows.numpy()].tolist(), aims, draw)
            points = outcome.points.cpu()
            if resumable:
                _store(path, results, points)
        return list(zip(rows.tolist(), zip(results, points, strict=True), strict=True))

    found = dict(pair for batch in shared_map(run_batch, range(len(batches)), "attacking") for pair in batch)
    results, clouds = (list(column) for column in zip(*(found[row] for row in range(len(test))), strict=True))

    if save is not None:
        points, mask = pad(clouds)
        stored = Samples(points, test.labels, None if mask.all() else mask)
        write_adversarial(save, stored, targets, f"{data.title} under {attack.name}", data.classes, source)
    result = AttackResult.of(
        results,
        model=model.name,
        surrogate=None if surrogate is None else other.name,
        data=data.title,
        classes=model.card.classes,
        attack=attack.name,
        settings=(attack.adapted(victim) if adaptive else attack).model_dump(),
        defense=name,
        adaptive=adaptive,
        targeted=targets is not None,
        seed=seed,
        clouds=results,
        views={
            row: attack_view(model, victim, test.elements[row][test.valid[row]], cloud, seed)
            for row, cloud in enumerate(clouds[:views])
        },
    )
    shutil.rmtree(folder, ignore_errors=True)
    return result


def random_targets(labels: Tensor, classes: int, seed: int) -> Tensor:
    """For each label, another class."""
    if classes < 2:
        raise FocuskitError("a targeted attack needs at least two classes")
    return (labels + torch.from_numpy(np.random.default_rng([seed, 1]).integers(1, classes, len(labels)))) % classes


def _targets(data: Dataset, attack: Attack, targeted: bool, seed: int) -> Tensor | None:
    if isinstance(data, Adversarial) and data.targets is not None and (targeted or isinstance(attack, NoAttack)):
        return data.targets
    return random_targets(data.split("test").labels, len(data.classes), seed) if targeted else None


def _source(data: str | Path | Dataset) -> str | None:
    return None if isinstance(data, Dataset) else str(data if data in SOURCES else Path(data).resolve())


def _batches(samples: Samples, most: int) -> list[Tensor]:
    """Rows in batches whose clouds are of one size."""
    sizes = samples.valid.sum(dim=1)
    return [rows for size in sizes.unique() for rows in (sizes == size).nonzero()[:, 0].split(most)]


def _store(path: Path, results: list[CloudResult], points: Tensor) -> None:
    with atomic(path) as temporary:
        rows = {"rows": _ROWS.dump_json(results).decode()}
        temporary.write_bytes(safetensors.torch.save({"points": points.cpu().contiguous()}, rows))


def _load(path: Path) -> tuple[list[CloudResult], Tensor]:
    with safetensors.safe_open(path, "pt") as file:
        return _ROWS.validate_json(file.metadata()["rows"]), file.get_tensor("points").clone()
