"""How well the shipped models flag corrupted test samples, and what their policies win back.

    python -m benchmarks.accuracy.detection --data DATA default digits resnet18 distilbert-sst2

DATA is laid out as for `benchmarks.train.calibrations`. Each model's result is stored, and
`benchmarks.accuracy.detection_tables` writes the tables.
"""

import argparse
from dataclasses import replace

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
_STREAMS = 200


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


def monitored(refocuser, clean, foreign):
    """Of streams that turn a fifth foreign after 500 clean samples: early alarms, and alarms within 50 samples."""
    random, early, timely = np.random.default_rng(0), 0, 0
    for _ in range(_STREAMS):
        p_values = -random.choice(clean["joint"].numpy(), 550)
        turned = 500 + np.flatnonzero(random.random(50) < 0.2)
        p_values[turned] = -random.choice(foreign["joint"].numpy(), len(turned))
        monitor = Monitor(refocuser)
        for p_value in p_values:
            monitor.add(p_value)
        early += monitor.drifted and monitor.state.alarm_at <= 500
        timely += monitor.drifted and monitor.state.alarm_at > 500
    return {"streams": _STREAMS, "early": early, "timely": timely}


def _at_all_levels(data, samples, name):
    """Each fifth of the samples at another level."""
    parts = [samples[rows] for rows in torch.arange(len(samples)).tensor_split(len(data.levels))]
    parts = [data.corrupt(part, name, level) for part, level in zip(parts, data.levels, strict=True)]
    elements, mask = pad([each[valid] for part in parts for each, valid in zip(part.elements, part.valid, strict=True)])
    return Samples(elements, samples.labels, mask)


def _thinned(samples, like):
    count = samples.valid.sum(dim=1).minimum(like.valid.sum(dim=1))
    return replace(samples, mask=random_subset(samples.valid, count, torch.Generator().manual_seed(0)))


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
    store(STORED / f"{name}.json", result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        measure(each, options.data)
