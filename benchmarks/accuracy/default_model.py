"""The corruption tables of docs/results/default-model.md.

    python -m benchmarks.accuracy.default_model modelnetc
    python -m benchmarks.accuracy.default_model unseen --limit 200
    python -m benchmarks.accuracy.default_model tables

Each run stores its figures, and `tables` writes the page from all that are stored.
"""

import argparse

import numpy as np

from benchmarks.accuracy import ablation
from benchmarks.accuracy.reproduce_rows import load_row, paired_mce
from benchmarks.tables import DOCS, RESULTS, load, markdown, store, write_into
from focuskit import analyze
from focuskit.results.document import Estimate
from focuskit_pointcloud.corruptions import UNSEEN

FOLDER, PAGE = RESULTS / "default-model", DOCS / "results" / "default-model.md"
RUNS = {"modelnetc": None, "unseen": UNSEEN}
FIELDS = {"data", "influence", "policy", "seed", "samples", "plain", "refocused", "corruptions", "steps"}


def run(name, limit):
    analysis = analyze("default", "modelnetc", limit=limit, corruptions=RUNS[name], examples=0)
    result = analysis.model_dump(mode="json", include=FIELDS) | {"clouds": len(analysis.indices)}
    baseline = load_row("dgcnn/vanilla")
    if analysis.plain.mce is not None and (analysis.data, analysis.seed) == (baseline.title, baseline.budget.seed):
        for side in ("plain", "refocused"):
            wrong = dict.fromkeys(list(baseline.right)[1:], 0)
            for each in analysis.sets[1:]:
                wrong[each.corruption] += 1 - each.right(side)
            mce, interval = paired_mce(list(wrong.values()), baseline.errors(analysis.indices))
            result[side] |= {"own_mce": float(mce), "own_mce_interval": list(map(float, interval))}
    store(FOLDER / f"{name}.json", result)


def summary_table(result):
    fields = {"clean_accuracy": ("clean accuracy", ".1%"), "corrupted_accuracy": ("corrupted accuracy", ".1%")}
    fields |= {"mce": ("mCE, published DGCNN", ".3f"), "own_mce": ("mCE, our DGCNN", ".3f")}
    rows = [
        [side, *(Estimate(value=result[side][field], interval=result[side][f"{field}_interval"]) for field in fields)]
        for side in ("plain", "refocused")
    ]
    return markdown({f"{result['samples']:,} clouds": "", **dict(fields.values())}, rows)


def corruption_table(result, clean=True):
    columns = {"corruption": "", "plain": ".1%", "refocused": ".1%"}
    columns |= {f"gain, {step['action']}": "+.1f" for step in result["steps"]} | {"over-focused": ".1%"}
    rows = []
    for row in result["corruptions"][0 if clean else 1 :]:
        gains = [step["corruptions"][row["name"]] for step in result["steps"]]
        cells = [Estimate(value=100 * each["gain"], interval=100 * np.array(each["interval"])) for each in gains]
        rows.append([row["name"], row["plain"]["accuracy"], row["refocused"]["accuracy"], *cells, row["over_focused"]])
    return f"{markdown(columns, rows)}\nEach set has {result['clouds']:,} clouds."


def tables():
    own, unseen = (load(FOLDER / f"{name}.json") for name in RUNS)
    write_into(PAGE, "summary", summary_table(own))
    write_into(PAGE, "modelnetc", corruption_table(own))
    write_into(PAGE, "unseen", corruption_table(unseen, clean=False))
    write_into(PAGE, "policies", ablation.table(load(ablation.STORED), ["clean", "jitter", "add_global", "add_local"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=[*RUNS, "tables"])
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    if arguments.job == "tables":
        tables()
    else:
        run(arguments.job, arguments.limit)


if __name__ == "__main__":
    main()
