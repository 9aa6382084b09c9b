"""What `Refocuser(model).calibrate(held_out)` detects and wins back on each model of the gallery.

python -m benchmarks.gallery.run [NAME ...]    measures these entries, and writes the table of all that are stored
"""

import sys
import time
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from benchmarks import tables
from benchmarks.gallery import entries
from focuskit import Refocuser
from focuskit.data.damage import generic_corruptions
from focuskit.data.samples import concatenate
from focuskit.results.document import Estimate
from focuskit_pointcloud.corruptions import CORRUPTIONS

RESULT = tables.RESULTS / "gallery.json"
TITLES = {
    "pointnet2": "PointNet++",
    "pointmlp": "PointMLP",
    "public_pointnet": "public PointNet",
    "pyg_clouds": "PyG, clouds",
    "cls_transformer": "transformer, CLS",
    "mean_transformer": "transformer, mean",
    "normals": "normals",
    "segmentation": "segmentation",
    "pyg_graphs": "PyG, graphs",
    "timm_resnet": "timm ResNet-18",
    "series": "1-D convolutions",
    "bags": "attention over bags",
}


def add_global(samples, level, random):
    """ModelNet-C's corruption in the ball around each cloud. An added point has no label of its own."""
    xyz = samples.elements[..., :3]
    centre = xyz.mean(dim=1, keepdim=True)
    radius = (xyz - centre).norm(dim=2, keepdim=True).amax(dim=1, keepdim=True)
    inside = replace(samples, elements=torch.cat([(xyz - centre) / radius, samples.elements[..., 3:]], dim=2))
    damaged = CORRUPTIONS["add_global"](inside, level, random)
    damaged.elements[..., :3] = damaged.elements[..., :3] * radius + centre
    if samples.labels.ndim == 2:
        return replace(
            damaged, labels=functional.pad(samples.labels, (0, damaged.valid.shape[1] - xyz.shape[1]), value=-1)
        )
    return damaged


def outcomes(refocuser, samples):
    """For each sample, its share of right answers before and after the policy, and whether it is flagged."""
    result, output = refocuser.answer(samples.elements, samples.valid), refocuser.network.output
    found = {"flagged": result.flagged.int().tolist()}
    for name, logits in (("plain", result.plain_logits), ("refocused", result.logits)):
        right = output.agreement(logits, samples.labels, samples.valid)
        found[name] = right.double().round(decimals=3).tolist() if output.per_element else right.int().tolist()
        if output.per_element:
            answers, labels = (each[samples.labels >= 0] for each in (output.labels(logits), samples.labels))
            overlaps = [
                ((answers == c) & (labels == c)).sum() / ((answers == c) | (labels == c)).sum() for c in labels.unique()
            ]
            found[f"{name}_miou"] = round(float(torch.stack(overlaps).mean()), 4)
    return found


def measure(name):
    """Each test sample is seen clean, and once damaged, at a level that goes round from 1 to 5."""
    model, held_out, test = getattr(entries, name)()
    start = time.process_time()
    refocuser = Refocuser(model).calibrate(held_out)
    seconds, network = time.process_time() - start, refocuser.network
    samples, random = network.samples(test), np.random.default_rng(1)
    damage = add_global if network.kind == "points" else generic_corruptions(network.kind, network.width)["outliers"]
    parts = [samples[at::5] for at in range(5)]
    damaged = concatenate([damage(part, level, random) for level, part in enumerate(parts, 1)])
    print(name, network.describe(), refocuser.evidence, sep="\n")
    return {
        "kind": network.kind,
        "layer": network.layer_name,
        "influence": refocuser.provider.name,
        "policy": refocuser.policy.name,
        "held_out": len(network.samples(held_out)),
        "calibration_seconds": round(seconds, 1),
        "clean": outcomes(refocuser, concatenate(parts)),
        "damaged": outcomes(refocuser, damaged),
    }


def won_back(result):
    """The share of the lost accuracy that the policy wins back, or None if the loss is within its own interval."""
    clean, plain, mended = map(
        np.array, (result["clean"]["plain"], result["damaged"]["plain"], result["damaged"]["refocused"])
    )
    draws = np.random.default_rng(0).integers(len(clean), size=(2000, len(clean)))
    lost, won = (clean - plain)[draws].mean(axis=1), (mended - plain)[draws].mean(axis=1)
    if np.quantile(lost, 0.025) <= 0:
        return None
    interval = np.quantile(won / lost.clip(min=1e-9), [0.025, 0.975])
    return Estimate(value=(mended - plain).mean() / (clean - plain).mean(), interval=tuple(interval))


def table(results):
    columns = {"model": "", "n": "d", "clean": "", "damaged": "", "won back": ".0%", "flagged: clean": ".0%"}
    columns |= {"flagged: damaged": ".0%", "policy": "", "calibration (s)": ".0f"}
    rows = []
    for name in filter(results.__contains__, TITLES):
        result = results[name]
        sets = result["clean"], result["damaged"]
        accuracies = [f"{np.mean(each['plain']):.1%} to {np.mean(each['refocused']):.1%}" for each in sets]
        flags = [tables.rate(sum(each["flagged"]), len(each["flagged"])) for each in sets]
        count, policy = len(sets[0]["plain"]), result["policy"]
        rows.append([TITLES[name], count, *accuracies, won_back(result), *flags, policy, result["calibration_seconds"]])
        if "plain_miou" in sets[0]:
            overlaps = [f"{each['plain_miou']:.1%} to {each['refocused_miou']:.1%}" for each in sets]
            rows.append([f"{TITLES[name]}, mIoU", count, *overlaps, None, None, None, policy, None])
    return tables.markdown(columns, rows)


if __name__ == "__main__":
    results = tables.load(RESULT) if RESULT.is_file() else {}
    for entry in sys.argv[1:]:
        results[entry] = measure(entry)
        tables.store(RESULT, results)
    tables.write_into(tables.DOCS / "results/gallery.md", "gallery", table(results))
    print(table(results))
