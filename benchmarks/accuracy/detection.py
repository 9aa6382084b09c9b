"""How well the shipped models flag corrupted test samples, and what their policies win back.

    python -m benchmarks.accuracy.detection --data DATA default digits resnet18 distilbert-sst2

DATA is laid out as for `benchmarks.train.calibrations`, and has the `FOREIGN_FILES` in `files`. Each model's
result is stored, and `benchmarks.accuracy.detection_tables` writes the tables.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.accuracy.baselines import NAMES, Baselines, observe
from benchmarks.tables import RESULTS, store
from benchmarks.train.calibrations import subject
from focuskit import Monitor, Samples, pad
from focuskit.refocus.filter import random_subset
from focuskit.results.metrics import auroc

STORED = RESULTS / "detection"
SCORES = ("joint", "focus", *NAMES)
LEVEL = 3
REFERENCE_SAMPLES = 800
CLEAN_SAMPLES = 1000
DAMAGED_SAMPLES = {"default": 250, "distilbert-sst2": 218}
UNTUNED = ("shear", "impulse", "occlusion")  # no detector was chosen on these
FOREIGN_FILES = ("bunny.ply", "table_scene_mug_stereo_textured.pcd")
_STREAMS = 100


def summary(pairs):
    """Each score's mean AUROC over pairs of clean and odd columns, and an interval for the joint score's.

    Rows with one number are versions of one sample, and are resampled together where the counts allow.
    """
    found = {name: float(np.mean([auroc(clean[name], odd[name]) for clean, odd in pairs])) for name in SCORES}
    draws = []
    for seed in range(500):
        drawn = [[_resampled(side["joint"].numpy(), seed) for side in pair] for pair in pairs]
        draws.append(np.mean([auroc(*pair) for pair in drawn]))
    flagged = torch.cat([odd["flagged"] for _, odd in pairs])
    return {
        "auroc": {name: round(value, 4) for name, value in found.items()},
        "interval": np.quantile(draws, [0.025, 0.975]).round(4).tolist(),
        "flagged": [int(flagged.sum()), len(flagged)],
    }


def _resampled(values, seed):
    return values[np.random.default_rng(seed).integers(len(values), size=len(values))]


def right(columns):
    """How many samples there are, and how many are right before and after the policy."""
    return {"samples": len(columns["plain"]), **{name: int(columns[name].sum()) for name in ("plain", "refocused")}}


def monitored(refocuser, clean, foreign, share=0.2):
    """When the alarm comes in streams of which a share turns foreign after 500 clean samples."""
    random, delays = np.random.default_rng(0), []
    clean, foreign = -clean["joint"].numpy(), -foreign["joint"].numpy()
    for _ in range(_STREAMS):
        later = np.where(random.random(3000) < share, random.choice(foreign, 3000), random.choice(clean, 3000))
        monitor = Monitor(refocuser)
        for p_value in (*random.choice(clean, 500), *later):
            if monitor.add(p_value):
                break
        delays.append(monitor.state.seen - 500)
    early, delays = sum(each <= 0 for each in delays), [each for each in delays if each > 0]
    timely, best = sum(each <= 50 for each in delays), _best_power(clean, foreign, share, random)
    return {"streams": _STREAMS, "early": early, "timely": timely, "median": int(np.median(delays)), "best": best}


def _best_power(clean, foreign, share, random):
    """How often one likelihood-ratio test of 50 binned p-values rejects at 1%, if it knows both distributions."""
    edges = [0, 0.002, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 1.01]
    before, odd = ((np.histogram(each, edges)[0] + 1e-3) / (len(each) + 9e-3) for each in (clean, foreign))
    after = (1 - share) * before + share * odd
    usual, turned = (random.multinomial(50, each, 20000) @ np.log(after / before) for each in (before, after))
    return round(float((turned > np.quantile(usual, 0.99)).mean()), 3)


def _at_all_levels(data, samples, name):
    """Each fifth of the samples at another level."""
    parts = [samples[rows] for rows in torch.arange(len(samples)).tensor_split(len(data.levels))]
    parts = [data.corrupt(part, name, level) for part, level in zip(parts, data.levels, strict=True)]
    elements, mask = pad([each[valid] for part in parts for each, valid in zip(part.elements, part.valid, strict=True)])
    return Samples(elements, samples.labels, mask)


def _thinned(samples, like):
    count = samples.valid.sum(dim=1).minimum(like.valid.sum(dim=1))
    return replace(samples, mask=random_subset(samples.valid, count, torch.Generator().manual_seed(0)))


def flagged_draws(model, path, draws=20):
    """Of this many random draws of a file's points, as `predict` reads them, how many are flagged."""
    clouds = [model.modality.read_input(path, model.card, seed).elements for seed in range(draws)]
    return [int(model.refocuser(policy="none")(*pad(clouds)).flagged.sum()), draws]


def measure(name, root):
    chosen = subject(name, root)
    model, data, points = chosen.model, chosen.data, chosen.model.modality.name == "pointcloud"
    plain = model.refocuser(policy="none")
    refocuser = plain if points else model.refocuser()
    reference = (chosen.training or chosen.held_out).sample(REFERENCE_SAMPLES, 0)
    baselines = Baselines(observe(plain, reference), reference.labels)
    test = chosen.test.sample(CLEAN_SAMPLES, 0)
    rows = torch.randperm(len(test), generator=torch.Generator().manual_seed(0))[: DAMAGED_SAMPLES.get(name)].sort()[0]
    whole, some = baselines(observe(refocuser, test)), test[rows]
    clean = {key: column[rows] for key, column in whole.items()}
    suite = [each for each in data.corruptions if each != "dropout_global"][:6] if points else data.suite
    pairs = {}
    for corruption in (*suite, *(UNTUNED if points else ())):
        damaged = _at_all_levels(data, some, corruption) if points else data.corrupt(some, corruption, LEVEL)
        negatives = clean
        if points:  # the number of points alone would give several corruptions away
            if damaged.valid.sum() < some.valid.sum():
                negatives = baselines(observe(refocuser, _thinned(some, damaged)))
            damaged = _thinned(damaged, some)
        pairs[corruption] = negatives, baselines(observe(refocuser, damaged))
    result = {
        "policy": refocuser.policy.name,
        "calibration_samples": len(chosen.held_out),
        "false_alarms": [int(whole["flagged"].sum()), len(test)],
        "clean": right(whole),
        "mean": summary([pairs[each] for each in suite]),
        "corruptions": {each: summary([pair]) | right(pair[1]) for each, pair in pairs.items()},
    }
    if points:
        noise = torch.rand(50, 1024, 3, generator=torch.Generator().manual_seed(0)) - 0.5
        foreign = observe(refocuser, Samples(noise / noise.norm(dim=2).amax(), test.labels[:50]))
        result["monitor"] = monitored(refocuser, whole, foreign)
        result["untuned"] = summary([pairs[each] for each in UNTUNED])
        result["files"] = {each: flagged_draws(model, Path(root) / "files" / each) for each in FOREIGN_FILES}
    store(STORED / f"{name}.json", result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        measure(each, options.data)
