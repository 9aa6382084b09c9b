"""Influences and policies for the default model, on the validation clouds that it did not train on.

    python -m benchmarks.accuracy.ablation [INFLUENCE,POLICY ...]

Each cloud meets each corruption once, at a level that goes round from 1 to 5.
"""

import argparse

import numpy as np
import torch

from benchmarks.tables import markdown
from focuskit import open_data, open_model
from focuskit.modality.recipe import hold_out
from focuskit.refocus.calibration import with_profile
from focuskit.results.document import Estimate
from focuskit.results.metrics import bootstrap
from focuskit_pointcloud.corruptions import MODELNET_C

ROWS = (
    "votes-off-surface,none",
    "argmax,adaptive",
    "votes-off-surface,sor",
    "votes-off-surface,gated:2",
    "votes-off-surface,upright:2",
)


def measure(names):
    model = open_model("default")
    data = open_data("modelnet40", model.modality)
    training, validation = hold_out(data.split("train"), model.card.recipe)
    parts = [validation[at::5] for at in range(5)]
    sets = {"clean": parts}
    sets |= {name: [data.corrupt(part, name, at + 1) for at, part in enumerate(parts)] for name in MODELNET_C}
    errors = np.array([1 - data.baseline.corruptions[name] for name in MODELNET_C])[:, None]
    rows, first = {}, None
    for name in names:
        refocuser = model.refocuser(*name.split(","))
        if refocuser.profile is None:
            refocuser.judge = with_profile(refocuser, training.sample(300, 0), model.modality.calibration_shares, 0)
        right = np.array([torch.cat([_right(refocuser, part) for part in each]) for each in sets.values()])
        ce = ((1 - right[1:]) / errors).mean(axis=0)
        first = ce if first is None else first
        rows[name] = {
            "accuracy": dict(zip(sets, right.mean(axis=1).round(4).tolist(), strict=True)),
            "mce": round(ce.mean(), 4),
            "change": {"value": round((ce - first).mean(), 4), "interval": bootstrap((ce - first)[None])},
        }
    return {"clouds": len(validation), "rows": rows}


def _right(refocuser, samples):
    return refocuser(samples.elements, samples.mask).logits.argmax(dim=1).cpu() == samples.labels


def table(result, shown):
    columns = {"influence": "", "policy": "", **dict.fromkeys(shown, ".1%"), "mCE": ".3f", "less the first": "+.3f"}
    rows = [
        [*name.split(","), *(row["accuracy"][each] for each in shown), row["mce"], Estimate(**row["change"])]
        for name, row in result["rows"].items()
    ]
    return markdown(columns, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", default=ROWS)
    result = measure(parser.parse_args().rows)
    print(f"{result['clouds']} validation clouds\n\n{table(result, ['clean', *MODELNET_C])}")


if __name__ == "__main__":
    main()
