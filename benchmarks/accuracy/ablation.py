"""Influences and policies for the default model, on the validation clouds that it did not train on.

    python -m benchmarks.accuracy.ablation [INFLUENCE,POLICY ...]
    python -m benchmarks.accuracy.ablation --test

Each cloud meets each corruption once, at a level that goes round from 1 to 5. With --test, the model's own
policy and `mend` run on the test clouds, and the result is stored for docs/results/default-model.md.
"""

import argparse

import numpy as np

from benchmarks.tables import RESULTS, markdown, store
from focuskit import open_data, open_model
from focuskit.modality.recipe import hold_out
from focuskit.refocus import policies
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
    "votes-off-surface,mend",
)
STORED = RESULTS / "default-model" / "policies.json"
_BATCH = 128


def measure(names, test=False):
    model = open_model("default", "cpu")
    data = open_data("modelnet40", model.modality)
    training, validation = hold_out(data.split("train"), model.card.recipe)
    clouds = data.split("test") if test else validation
    parts = [clouds[at::5] for at in range(5)]
    sets = {"clean": parts}
    sets |= {name: [data.corrupt(part, name, at + 1) for at, part in enumerate(parts)] for name in MODELNET_C}
    errors = np.array([1 - data.baseline.corruptions[name] for name in MODELNET_C])[:, None]
    readers = {influence: model.refocuser(influence) for influence in {name.split(",")[0] for name in names}}
    for reader in readers.values():
        if reader.profile is None:
            reader.judge = with_profile(reader, training.sample(300, 0), model.modality.calibration_shares, 0)
    found = [np.concatenate([_right(readers, names, part) for part in each], axis=1) for each in sets.values()]
    rows, first = {}, None
    for name, right in zip(names, np.stack(found, axis=1), strict=True):
        ce = ((1 - right[1:]) / errors).mean(axis=0)
        first = ce if first is None else first
        rows[name] = {
            "accuracy": dict(zip(sets, right.mean(axis=1).round(4).tolist(), strict=True)),
            "mce": {"value": round(ce.mean(), 4), "interval": bootstrap(ce[None])},
            "change": {"value": round((ce - first).mean(), 4), "interval": bootstrap((ce - first)[None])},
        }
    return {"clouds": len(clouds), "rows": rows}


def _right(readers, names, samples):
    """Whether each row answers each cloud rightly, `(rows, clouds)`. Rows of one influence share their first pass."""
    right = {name: [] for name in names}
    for start in range(0, len(samples), _BATCH):
        batch = samples[start : start + _BATCH]
        readings = {influence: reader.read(batch.elements, batch.valid) for influence, reader in readers.items()}
        for name in names:
            influence, policy = name.split(",")
            logits = policies.policy(policy)(readers[influence], batch.elements, readings[influence]).logits
            right[name] += (logits.argmax(dim=1) == batch.labels).tolist()
    return np.array(list(right.values()))


def table(result, shown):
    columns = {"influence": "", "policy": "", **dict.fromkeys(shown, ".1%"), "mCE": ".3f", "less the first": "+.3f"}
    rows = [
        [
            *name.split(","),
            *(row["accuracy"][each] for each in shown),
            Estimate(**row["mce"]),
            Estimate(**row["change"]),
        ]
        for name, row in result["rows"].items()
    ]
    return markdown(columns, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--test", action="store_true")
    arguments = parser.parse_args()
    result = measure(ROWS[-2:] if arguments.test else arguments.rows, arguments.test)
    if arguments.test:
        store(STORED, result)
    print(f"{result['clouds']} clouds\n\n{table(result, ['clean', *MODELNET_C])}")


if __name__ == "__main__":
    main()
