"""The figures of the Refocusing paper, and the tables that set reproduce.py's results beside them."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from focuskit.results.analysis import CLEAN, CorruptionResult, Summary
from focuskit.results.metrics import bootstrap

# Clean accuracy in percent and mCE from Tables 2 and 4: without WOLFMix, then with it.
_PRINTED = {
    "dgcnn/vanilla": ("92.6 / 1.000", "93.2 / 0.590"),
    "dgcnn/refocusing": ("91.6 / 0.688", "91.4 / 0.560"),
    "dgcnn/epic": ("93.0 / 0.669", "92.1 / 0.529"),
    "dgcnn/epic+refocusing": ("93.4 / 0.557", "92.9 / 0.484"),
    "dgcnn/pointguard": ("83.8 / 1.165", "81.9 / 1.154"),
    "dgcnn/feature-space": ("92.7 / 0.818",),
    "rpc/vanilla": ("93.0 / 0.863", "93.3 / 0.601"),
    "rpc/refocusing": ("91.6 / 0.728", "91.2 / 0.562"),
    "rpc/epic": ("93.6 / 0.750", "92.7 / 0.501"),
    "rpc/epic+refocusing": ("93.2 / 0.616", "92.9 / 0.476"),
    "rpc/pointguard": ("86.9 / 1.051", "83.2 / 1.067"),
    "rpc/feature-space": ("92.0 / 0.797",),
    "gdanet/vanilla": ("93.4 / 0.892", "93.4 / 0.571"),
    "gdanet/refocusing": ("91.4 / 0.718", "91.8 / 0.528"),
    "gdanet/epic": ("93.6 / 0.704", "92.5 / 0.530"),
    "gdanet/epic+refocusing": ("93.4 / 0.587", "92.8 / 0.493"),
    "gdanet/pointguard": ("84.8 / 1.132", "83.2 / 1.059"),
}
_TABLE_1 = {"fixed": ("91.0", "90.3"), "most": ("91.1", "43.2")}  # clean and add-global; it names no network
_ROWS = {name: figures[0] for name, figures in _PRINTED.items()}
_ROWS |= {f"dgcnn/{method}": f"{figures[0]} / none" for method, figures in _TABLE_1.items()}
_ROWS |= {f"{name}+wolfmix": figures[1] for name, figures in _PRINTED.items() if figures[1:]}
PAPER = {name.replace("dgcnn", "compact"): f"({figure})" for name, figure in _ROWS.items() if "dgcnn" in name}
PAPER |= dict(sorted(_ROWS.items(), key=lambda row: row[0].split("/")[0]))
BASELINE = "dgcnn/vanilla"
# Rows for a checkpoint that is only evaluated: their heading, influence and policy.
PUBLIC = {
    "gdanet/public": ("the paper's filter", "argmax", "adaptive"),
}


class Budget(BaseModel):
    """None is all clouds; a checkpoint that is only evaluated has no schedule."""

    data: str
    clouds: int | None
    seed: int
    schedule: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    training_clouds: int | None = None


class Row(BaseModel):
    """`refocused` is under the row's method. `right` has a digit a cloud: the levels at which that was right."""

    version: Literal[1] = 1
    name: str
    budget: Budget
    hardware: str
    title: str
    plain: Summary
    refocused: Summary
    corruptions: list[CorruptionResult]
    indices: list[int]
    right: dict[str, str]

    def errors(self, indices):
        """Wrong levels, `(corruptions, clouds)`, for these clouds of the test split."""
        digits = np.array([list(map(int, levels)) for name, levels in self.right.items() if name != CLEAN])
        return 5 - digits[:, np.isin(self.indices, indices)]


def own_mce(row, baseline):
    """mCE against our own DGCNN on the clouds that both saw, with a paired bootstrap interval."""
    if baseline is None or (row.title, row.budget.seed) != (baseline.title, baseline.budget.seed):
        return "no baseline"
    shared = np.intersect1d(row.indices, baseline.indices)
    return "1" if row is baseline else _ratio(*paired_mce(row.errors(shared), baseline.errors(shared)))


def paired_mce(errors, baseline_errors):
    """The mCE and its interval, from two models' wrong levels `(corruptions, clouds)` on the same clouds."""
    both = np.concatenate([errors, baseline_errors])

    def mce(means):
        ours, theirs = np.split(means, 2)
        return (ours / theirs.clip(min=1 / both.shape[1])).mean(axis=0)

    return mce(both.mean(axis=1)), bootstrap(both, mce)


def render(rows):
    """Markdown for the results, by row name."""
    main = [
        [f"`{name}`", figure, *(_figures(rows[name], rows.get(BASELINE)) if name in rows else ["not run", *[""] * 4])]
        for name, figure in PAPER.items()
    ]
    header = (
        "row",
        "paper: clean % / mCE",
        "clean %",
        "mCE, published DGCNN",
        "mCE, our DGCNN",
        "training",
        "clouds a set",
    )
    runs = sorted({f"{row.title} on {row.hardware}" for row in rows.values() if row.name not in PUBLIC})
    parts = ["### Methods", *[f"Run with: {'; '.join(runs)}."] * bool(runs), _markdown(header, main)]
    parts += ["### Least against most influential (Table 1)", _table_1(rows)]
    parts += ["### Our plain DGCNN", _per_corruption(rows.get(BASELINE), ["plain"])]
    for name, (title, influence, policy) in PUBLIC.items():
        parts += [f"### The public GDANet under {title}", f"`{name}`: `--influence {influence} --policy {policy}`."]
        parts += [_per_corruption(rows.get(name), ["plain", "refocused"])]
    return "\n\n".join(parts)


def _figures(row, baseline):
    own, budget = row.refocused, row.budget
    device = "CPU" if row.hardware == "CPU" else "GPU"
    training = f"{budget.epochs} epochs, {budget.schedule}, batch {budget.batch_size}, {device}"
    return [
        _percent(own.clean_accuracy, own.clean_accuracy_interval),
        _ratio(own.mce, own.mce_interval),
        own_mce(row, baseline),
        training + (f", {budget.training_clouds:,} clouds" if budget.training_clouds else ""),
        f"{len(row.indices):,}",
    ]


def _table_1(rows):
    lines = []
    for method, printed in _TABLE_1.items():
        for name in (f"compact/{method}", f"dgcnn/{method}"):
            scores = {each.name: each.refocused for each in rows[name].corruptions} if name in rows else {}
            ours = [_percent(scores[c].accuracy, scores[c].accuracy_interval) for c in (CLEAN, "add_global") if scores]
            lines.append([f"`{name}`", " / ".join(printed), *(ours or ["not run", ""])])
    return _markdown(["row", "paper: clean % / add-global %", "clean %", "add-global %"], lines)


def _per_corruption(row, kinds):
    if row is None:
        return "Not run."
    lines = []
    for each in row.corruptions:
        lines.append([each.name])
        for score in (getattr(each, kind) for kind in kinds):
            lines[-1] += [_percent(score.accuracy, score.accuracy_interval), f"{score.ce:.3f}" if score.ce else ""]
        lines[-1] += [f"{each.mean_focus:.3f}", f"{each.over_focused:.0%} / {each.under_focused:.0%}"]
    totals = [
        cell for own in (getattr(row, kind) for kind in kinds) for cell in ("", _ratio(own.mce, own.mce_interval))
    ]
    header = ["corruption", *(cell for kind in kinds for cell in (f"{kind} %", "CE")), "focus", "over / under"]
    table = _markdown(header, [*lines, ["mCE", *totals, "", ""]])
    sample = f"{row.title}, {len(row.indices):,} clouds a set, on {row.hardware}."
    return f"{sample} CE is against the published DGCNN.\n\n{table}"


def _percent(value, interval):
    return f"{100 * value:.1f} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def _ratio(value, interval):
    return "none" if value is None else f"{value:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"


def _markdown(header, lines):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines))
