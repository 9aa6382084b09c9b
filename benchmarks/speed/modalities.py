"""What analysis costs beside a model's own forward pass: interleaved ratios of CPU time.

python -m benchmarks.speed.modalities vit=PHOTOS:1 resnet18=PHOTOS:8 distilbert-sst2=SST2:8 digits=FSDD:256
"""

import sys
import time
from functools import partial

import numpy as np
import torch

import focuskit

ROUNDS, LEAST_SECONDS = 7, 0.2


def seconds(call):
    start, calls = time.process_time(), 0
    while time.process_time() - start < LEAST_SECONDS:
        call()
        calls += 1
    return (time.process_time() - start) / calls


@torch.no_grad()
def main():
    torch.set_num_threads(1)
    print("| model | batch | forward, ms a sample | `argmax` | `feature-sum` |\n|---|---|---|---|---|")
    for spec in sys.argv[1:]:
        name, rest = spec.split("=")
        path, size = rest.rsplit(":", 1)
        model = focuskit.open_model(name, "cpu")
        data = focuskit.open_data(path, model.modality)
        batch = data.split("test").sample(int(size), 0)
        calls = [model.network.module]
        for influence in ("argmax", "feature-sum"):
            if influence not in model.card.profiles:
                training = data.split("train")  # a profile's cost depends on its sizes, not on its samples
                model.calibrate(training.sample(2 if training.mask is None else 200, 0), influence)
            calls.append(model.refocuser(influence, "none"))
        calls = [partial(call, batch.elements, batch.mask) for call in calls]
        times = np.array([[seconds(call) for call in calls] for _ in range(1 + ROUNDS)])[1:]
        low, middle, high = np.quantile(times[:, 1:] / times[:, :1], [0.25, 0.5, 0.75], axis=0)
        ratios = " | ".join(f"{m:.2f} ({a:.2f} to {b:.2f})" for a, m, b in zip(low, middle, high, strict=True))
        print(f"| `{name}` | {len(batch)} | {1000 * np.median(times[:, 0]) / len(batch):.3g} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
