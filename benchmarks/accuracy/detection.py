"""How well focus tells corrupted clouds from clean ones, beside the usual scores.

python -m benchmarks.accuracy.detection [--model M] [--limit N]

Each corruption pools its five levels. "At equal size" thins the larger of the two sides at random to
the smaller one's point count, which takes away all that the count gives.
"""

import argparse
import functools

import numpy as np
import torch

from focuskit import open_data, open_model
from focuskit.refocus.filter import random_subset
from focuskit.results.metrics import auroc, bootstrap, wilson


def measure(model, samples, count=None):
    """For each cloud: its focus as a normal score, logits, pooled features and size."""
    refocuser, generator, rows = model.refocuser(), torch.Generator().manual_seed(0), []
    last = [layer for layer in model.network.module.modules() if isinstance(layer, torch.nn.Linear)][-1]
    hidden = []
    with last.register_forward_pre_hook(lambda _, inputs: hidden.append(inputs[0])):
        for batch in samples.to(model.network.device).batches(128):
            hidden.clear()
            mask = batch.valid if count is None else random_subset(batch.valid, count, generator)
            reading = refocuser.read(batch.elements, mask)
            features = torch.cat(hidden).unflatten(0, (len(batch), -1)).mean(dim=1)
            rows.append((reading.focus, reading.logits, features, reading.sizes))
    focus, logits, features, sizes = (torch.cat(column).cpu().double() for column in zip(*rows, strict=True))
    return refocuser.profile.normal_score(focus.numpy(), sizes.numpy()), logits, features, sizes


def mahalanobis(features, labels):
    """The distance to the nearest class mean, under one covariance for all classes."""
    classes, place = labels.unique(return_inverse=True)
    means = torch.stack([features[labels == label].mean(dim=0) for label in classes])
    covariance = (features - means[place]).T.cov()
    whiten = torch.linalg.cholesky(
        torch.linalg.inv(covariance + 1e-3 * covariance.diag().mean() * torch.eye(len(covariance)))
    )
    return lambda others: torch.cdist(others @ whiten, means @ whiten).amin(dim=1)


def with_interval(negatives, levels):
    """The AUROC, and an interval from resampling shapes with their clean and corrupted versions."""
    positives = np.concatenate(levels)
    beaten = np.array([auroc(negatives, each) for each in np.transpose(levels)])
    beating = 1 - (np.searchsorted(np.sort(positives), negatives) / len(positives))
    low, high = bootstrap((beaten + beating - beating.mean())[None])
    return f"{beaten.mean():.3f} [{low:.3f}, {min(high, 1):.3f}]"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--model", "default"), ("--data", "modelnetc"), ("--device", "auto")):
        parser.add_argument(name, default=default)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    model = open_model(arguments.model, arguments.device)
    data = open_data(arguments.data, model.modality)
    training, test = data.split("train").sample(2000, 0), data.split("test").sample(arguments.limit, 0)
    if model.refocuser().profile is None:
        model.calibrate(training)
    distance, full = mahalanobis(measure(model, training)[2], training.labels), test.elements.shape[1]

    def scores(normal, logits, features, sizes):
        return {
            "over-focus": normal,
            "either side": np.abs(normal),
            "max-softmax": -logits.softmax(dim=1).amax(dim=1).numpy(),
            "energy": -logits.logsumexp(dim=1).numpy(),
            "Mahalanobis": distance(features).numpy(),
            "point count": (sizes - full).abs().numpy(),
        }

    clean, thinned = scores(*measure(model, test)), functools.cache(lambda size: measure(model, test, size)[0])
    print(f"{len(test):,} clouds a set of {data.title}\n")
    print(f"| AUROC | over-focus | at equal size | {' | '.join(list(clean)[1:])} |\n|---|" + "--:|" * (len(clean) + 1))
    for name in data.suite:
        levels, equal = [], []
        for level in data.levels:
            samples = data.corrupted(name, level, limit=arguments.limit)
            levels.append(scores(*measure(model, samples)))
            size = samples.elements.shape[1]
            negatives = thinned(size) if size < full else clean["over-focus"]
            positives = measure(model, samples, full)[0] if size > full else levels[-1]["over-focus"]
            equal.append(auroc(negatives, positives))
        pairs = [(clean[kind], [each[kind] for each in levels]) for kind in clean]
        over, either = (with_interval(*pair) for pair in pairs[:2])
        others = (f"{auroc(normal, np.concatenate(damaged)):.3f}" for normal, damaged in pairs[2:])
        print(f"| {name} | {over} | {np.mean(equal):.3f} | {either} | {' | '.join(others)} |", flush=True)

    print(f"\n| points | false alarms at a nominal 5%, {len(test):,} clean clouds |\n|--:|--:|")
    for size in (256, 512, 1024):
        flagged = int((np.abs(thinned(size)) >= 1.959964).sum())
        low, high = wilson(flagged, len(test))
        print(f"| {size} | {flagged / len(test):.1%} [{low:.1%}, {high:.1%}] |")


if __name__ == "__main__":
    main()
