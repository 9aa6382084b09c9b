"""What each part of the default policy buys, on validation clouds that the model did not train on.

python -m benchmarks.accuracy.ablation [--model M] [INFLUENCE/POLICY ...]

Each cloud meets each corruption once, at a level that goes round from 1 to 5.
"""

import argparse
import time

import numpy as np
import torch

from focuskit import Recipe, open_data, open_model
from focuskit.results.metrics import bootstrap
from focuskit.training.loop import hold_out
from focuskit_pointcloud.corruptions import MODELNET_C

ROWS = (
    "argmax/none",
    "argmax/adaptive",
    "argmax/gated",
    "votes-by-area/gated",
    "votes-off-surface/adaptive",
    "votes-off-surface/gated",
    "votes-off-surface/gated:2",
    "votes-off-surface/upright:2",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS)
    for name, default in (("--model", "default"), ("--data", "modelnet40"), ("--device", "auto")):
        parser.add_argument(name, default=default)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--corruption", action="append", help="instead of ModelNet-C's")
    arguments = parser.parse_args()
    model = open_model(arguments.model, arguments.device)
    data = open_data(arguments.data, model.modality)
    training, validation = hold_out(data.split("train"), model.card.recipe or Recipe())
    parts = [validation.sample(arguments.limit, 0)[at::5] for at in range(5)]
    names = arguments.corruption or MODELNET_C
    sets = {"clean": parts} | {
        name: [data.corrupt(part, name, at + 1) for at, part in enumerate(parts)] for name in names
    }
    errors = np.array([1 - data.baseline.corruptions.get(name, np.nan) for name in names])[:, None]

    print(f"Accuracy in % on {sum(map(len, parts))} validation clouds\n")
    print(
        f"| influence/policy | {' | '.join(sets)} | mCE | less the first row's | time |\n|---|"
        + "--:|" * (len(sets) + 3)
    )
    first = None
    for row in arguments.rows:
        influence, policy = row.split("/")
        if influence not in model.card.profiles:
            model.calibrate(training.sample(500, 0), influence)
        refocuser, start = model.refocuser(influence, policy), time.process_time()
        right = np.array(
            [
                torch.cat(
                    [refocuser(part.elements, part.mask).logits.argmax(dim=1).cpu() == part.labels for part in each]
                )
                for each in sets.values()
            ]
        )
        spent, ce = time.process_time() - start, ((1 - right[1:]) / errors).mean(axis=0)
        first = first or (ce, spent)
        change = "{:+.3f} [{:+.3f}, {:+.3f}]".format((ce - first[0]).mean(), *bootstrap((ce - first[0])[None]))
        cells = [
            *(f"{100 * each.mean():.1f}" for each in right),
            f"{ce.mean():.3f}",
            change,
            f"{spent / first[1]:.1f}x",
        ]
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
