"""The jobs behind the attack tables, in order of priority. `benchmarks/attacks/run.py` runs them."""

import fcntl
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from focuskit.data.samples import Samples
from focuskit.loading import find_data, open_model
from focuskit.modality import Model
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks import Attack, Outcome, build_attack
from focuskit_pointcloud.attacks.base import Iterative
from focuskit_pointcloud.attacks.measure import measure
from focuskit_pointcloud.attacks.run import random_targets
from focuskit_pointcloud.defenses import Defense, defend

SMALL = "default"  # the default model under the influence `votes-by-area`
SHIPPED = "shipped"  # the same under its own influence and policy
REFOCUSED = "dgcnn-refocused"  # trained with refocusing, as the paper's victim is
MODELS = ("dgcnn", "pointnet", "gdanet")
QUERY = "shape-invariant-query"
ATTACKS = (
    "ifgm", "shape-invariant", "gen3d-pert", "minimal", "smooth", "gen3d-add", "advpc", "drop", "knn", "geoa3",
    "in-focus",
)  # fmt: skip
NOISY, SILENT = "srs:0.015+median-or", "label-only+median-or"
FILTERS = ("srs:0.5", "srs:0.3", "sor", "refocus", "refocus:600", NOISY)
TRAINED = ("lpf", "at", "focus-at", "gvg", "pagn")
SMALL_DEFENSES = ("none", "policy", *FILTERS[1:], *TRAINED, "dup-net", "causalpc:4:4")
QUERY_DEFENSES = ("none", *FILTERS, *TRAINED, "dup-net", "causalpc:1:1", SILENT)
ADAPTIVE_STEPS, ADAPTIVE_DRAWS, QUERY_LIMIT = 40, 4, 2049
FIT_STEPS = {SMALL: 150, "dgcnn": 60, "pointnet": 100, "gdanet": 30}
# Rough shares of the time that a cloud takes.
_MODEL_COST = {"pointnet": 1, "dgcnn": 6, REFOCUSED: 6, "gdanet": 10}
_DEFENSE_COST = {"srs:0.5": 0.5, "srs:0.3": 0.5, "lpf": 0.5, "dup-net": 5, "causalpc:1:1": 9}
_DEFENSE_COST |= dict.fromkeys(("none", "at", "focus-at", "pagn"), 0.15)
_DEFENSE_COST |= dict.fromkeys(("refocus", "refocus:600", "gvg", NOISY, SILENT), 1.8)


class Job(NamedTuple):
    """Clouds `start:stop` of one seeded order of the test split, the order that `--limit` uses.

    The kinds are `clean` (fit the defense and classify), `static` and `adaptive`; `transfer` is one
    static attack scored against every defense, and `targeted` is against none.
    """

    kind: str
    model: str
    attack: str
    defense: str
    start: int
    stop: int


def plan(clouds: int | None = None) -> list[Job]:
    """All jobs, on at most `clouds` clouds. Query cells grow in steps, the cheap and the central ones faster."""

    def clean(model: str, defense: str) -> Job:
        slow = defense.startswith(("dup-net", "causalpc"))
        return Job("clean", model, "none", defense, 0, 250 if slow else 500 if model == "gdanet" else 2468)

    def urgency(job: Job) -> float:
        cost = _MODEL_COST[job.model] * _DEFENSE_COST.get(job.defense, 1)
        if job.defense in (NOISY, SILENT) and job.model == "dgcnn":
            cost /= 10 if job.kind == "static" else 2
        elif job.kind == "adaptive":
            cost *= 4
        return job.start * cost**0.7 + cost / 1000

    def adaptive(start: int, stop: int) -> list[Job]:
        cells = [(small_model(defense), attack, defense) for attack in ATTACKS for defense in SMALL_DEFENSES]
        return [Job("adaptive", *cell, start, stop) for cell in cells]

    cells = [("static", model, defense) for model in MODELS for defense in QUERY_DEFENSES]
    cells += [("adaptive", model, defense) for model in MODELS[:2] for defense in (NOISY, SILENT)]
    cells += [("static", REFOCUSED, "refocus:600")]
    steps = pairwise((0, 5, 10, 25, 50, 75, 100))
    queries = [Job(kind, model, QUERY, defense, *step) for step in steps for kind, model, defense in cells]

    jobs = [clean(small_model(defense), defense) for defense in SMALL_DEFENSES]
    jobs += [Job("transfer", SMALL, attack, "none", 0, 100) for attack in ATTACKS]
    jobs += [Job("transfer", SHIPPED, attack, "none", 0, 32) for attack in ATTACKS] + adaptive(0, 32)
    jobs += [Job("targeted", SMALL, attack, "none", 0, 10) for attack in ATTACKS if attack != "drop"]
    for job in sorted(queries, key=urgency):
        jobs += [clean(job.model, job.defense), job]
    jobs += adaptive(32, 100)
    if clouds:
        jobs = [job._replace(stop=min(job.stop, clouds * (25 if job.kind == "clean" else 1))) for job in jobs]
    return [job for job in dict.fromkeys(jobs) if job.start < job.stop]


def small_model(defense: str) -> str:
    """The model behind this row of the gradient table."""
    return SHIPPED if defense == "policy" else SMALL


@dataclass(frozen=True)
class Bench:
    """Runs jobs. `models` are `(name, file)` pairs, and `tiny` shrinks every job to a smoke test."""

    models: tuple[tuple[str, str], ...]
    device: str
    locks: Path
    tiny: bool = False
    skip: str | None = None

    def wanted(self, job: Job) -> bool:
        """Whether its model was given, and `skip` is not found in "KIND MODEL ATTACK DEFENSE"."""
        return job.model in dict(self.models) and not (self.skip and re.search(self.skip, " ".join(job[:4])))

    def run(self, job: Job) -> Iterator[dict]:
        """The job's cells, each as soon as it is known."""
        model = self.model(job.model)
        place, plain = model.network.device, self.victim(job.model, "none")
        indices, batch = self.clouds(model, job.start, job.start + 2 if self.tiny else job.stop)
        cell = {**job._asdict(), "hardware": torch.cuda.get_device_name(place) if place.type == "cuda" else "CPU"}
        victim = self.victim(job.model, job.defense)
        with seeded(place, job.start):
            if job.kind == "clean":
                right = torch.cat([victim.predict(part.elements) == part.labels for part in batch.batches(100)])
                yield {**cell, "fit_steps": self.fit_steps(job.model), "correct": right.int().tolist()}
                return
            attack = self.attack(job)
            targets = None
            if job.kind == "targeted":
                targets = random_targets(self.data.split("test").labels, len(self.data.classes), 0)[indices].to(place)
            surrogate = None if job.kind == "adaptive" else plain
            draws = 2 if self.tiny else ADAPTIVE_DRAWS
            outcome = attack(victim, batch.elements, batch.labels, targets, surrogate=surrogate, draws=draws)
        cell["settings"] = (attack if surrogate else attack.adapted(victim)).model_dump()
        own = ["none", *(each for each in SMALL_DEFENSES[1:] if small_model(each) == job.model)]
        for defense in own if job.kind == "transfer" else [job.defense]:
            if self.wanted(job._replace(defense=defense)):
                rows = self.rows(job.model, defense, batch, outcome, indices, targets, job.start)
                yield {**cell, "defense": defense, "clouds": rows}

    def rows(
        self, name: str, defense: str, batch: Samples, outcome: Outcome, indices: list[int], *rest: object
    ) -> dict[str, list]:
        """The clouds' results as columns, rounded to keep the files small."""
        rows = measure(self.victim(name, defense), self.model(name).refocuser(), batch, outcome, indices, *rest)
        columns = {field: [getattr(row, field) for row in rows] for field in type(rows[0]).model_fields}
        return {key: [float(f"{x:.4g}") if isinstance(x, float) else x for x in col] for key, col in columns.items()}

    def attack(self, job: Job) -> Attack:
        """At its published settings, but GeoA3 for one round, and adaptive attacks on a short schedule."""
        settings: dict[str, int] = {"rounds": 1} if job.attack == "geoa3" else {}
        if job.attack == QUERY:
            settings = {"max_queries": 8, "probes": 4} if self.tiny else {"max_queries": QUERY_LIMIT}
        elif job.attack == "smooth" and (job.kind == "adaptive" or self.tiny):
            settings = {"copies": ADAPTIVE_DRAWS}
        elif job.attack == "drop" and self.tiny:
            settings = {"rounds": 1}
        attack = build_attack(job.attack, **settings)
        if isinstance(attack, Iterative) and (job.kind == "adaptive" or self.tiny):
            return attack.shortened(1 if self.tiny else ADAPTIVE_STEPS)
        return attack

    def clouds(self, model: Model, start: int, stop: int) -> tuple[list[int], Samples]:
        """Places in the test split, and those clouds on the model's device."""
        test = self.data.split("test")
        indices = np.random.default_rng(0).permutation(len(test))[start:stop]
        chosen = Samples(test.elements[indices], model.labels_for(self.data)[test.labels[indices]])
        return indices.tolist(), chosen.to(model.network.device)

    def fit_steps(self, name: str) -> int:
        """Batches of 32 that a trained defense gets."""
        return 1 if self.tiny else FIT_STEPS.get(name, 0)

    @functools.cached_property
    def data(self):
        """ModelNet40."""
        data = find_data("modelnet40")[0]
        if self.tiny:
            data.split = functools.cache(lambda name, whole=data.split: whole(name)[: 4 if name == "train" else None])
        return data

    @functools.cache  # noqa: B019
    def model(self, name: str) -> Model:
        """Opened once, with a profile."""
        model = open_model(dict(self.models)[name], self.device)
        if name != SHIPPED:
            model.card.influence = "votes-by-area" if name == SMALL else "argmax"  # argmax is the paper's
        if model.refocuser().profile is None:
            model.calibrate(self.data.split("train").sample(64, 0))
        return model

    @functools.cache  # noqa: B019
    def victim(self, name: str, defense: str) -> Defense:
        """Built once in each process, and fitted by only one of them."""
        model = self.model(name)
        with (self.locks / f"{name}-{defense}.lock").open("w") as lock:
            if defense.split(":")[0] in (*TRAINED, "causalpc"):
                fcntl.flock(lock, fcntl.LOCK_EX)
            return defend(model, defense, self.data, fit_steps=self.fit_steps(name))
