"""A saved analysis as the table of docs/results/default-model.md, with its mCE against our own plain DGCNN.

python -m benchmarks.accuracy.default_model ANALYSIS.json
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.accuracy.reproduce_table import Row, paired_mce
from benchmarks.tables import RESULTS
from focuskit.results.analysis import Analysis

analysis = Analysis.model_validate_json(Path(sys.argv[1]).read_bytes())
print("| corruption | plain % | refocused % | gain, points | CE plain | CE refocused | focus | over % | under % |")
print("|---|" + "--:|" * 8)
for row in analysis.corruptions:
    scores, (low, high) = (row.plain, row.refocused), 100 * np.array(row.gain_interval)
    cells = [
        *(f"{100 * score.accuracy:.1f}" for score in scores),
        f"{100 * (row.refocused.accuracy - row.plain.accuracy):+.1f} [{low:+.1f}, {high:+.1f}]",
        *("" if score.ce is None else f"{score.ce:.3f}" for score in scores),
        f"{row.mean_focus:.3f} | {100 * row.over_focused:.1f} | {100 * row.under_focused:.1f}",
    ]
    print(f"| {row.name} | {' | '.join(cells)} |")

baseline = Row.model_validate_json((RESULTS / "reproduce" / "dgcnn-vanilla.json").read_bytes())
names = [row.name for row in baseline.corruptions[1:]]
if (analysis.data, analysis.seed) == (baseline.title, baseline.budget.seed) and analysis.plain.mce is not None:
    for side in ("plain", "refocused"):
        wrong = dict.fromkeys(names, 0)
        for each in analysis.sets[1:]:
            wrong[each.corruption] += np.not_equal(getattr(each, side), each.label)
        mce, (low, high) = paired_mce(list(wrong.values()), baseline.errors(analysis.indices))
        print(f"\nmCE against our DGCNN, {side}: {mce:.3f} [{low:.3f}, {high:.3f}]")
