"""The figures of the Refocusing paper, and the tables that set the stored rows beside them."""

import numpy as np

from benchmarks.accuracy.reproduce_rows import CLEAN, LEVELS, digits, load_row, mce_against, row_path
from benchmarks.tables import load, markdown, rate
from focuskit.results.document import Estimate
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
_TABLE_1 = {"dgcnn/fixed": "91.0 / -", "dgcnn/most": "91.1 / -"}
_ROWS = {name: figures[0] for name, figures in _PRINTED.items()} | _TABLE_1
_ROWS |= {f"{name}+wolfmix": figures[1] for name, figures in _PRINTED.items() if figures[1:]}
# The paper has no `compact`, so those rows show its figures for DGCNN.
PAPER = _ROWS | {name.replace("dgcnn", "compact"): figure for name, figure in _ROWS.items() if "dgcnn" in name}
BASELINE = "dgcnn/vanilla"
# Rows for a checkpoint that is only evaluated, with their influence and policy.
PUBLIC = {"gdanet/public": ("argmax", "adaptive")}
MEMBERS_FILE = "members/dgcnn-epic+refocusing.json"
_WHOLE_COMMITTEE = "both, 16 logits"
_SHOWN = (
    *(f"four {name} samples" for name in ("patch", "curve", "random")),
    *("EPiC alone", "refocusing alone", "refocusing, ties by nearness", "refocusing, ties by row order"),
    *(_WHOLE_COMMITTEE, "both, 16 probabilities"),
)


def methods_table(folder):
    """Return the table of all rows that are stored in the folder."""
    rows = {name: load_row(name, folder) for name in (*PAPER, *PUBLIC) if row_path(name, folder).is_file()}
    lines = []
    for name, row in rows.items():
        clean = digits(row.right[CLEAN])
        ours = 1 if name == BASELINE else mce_against(row, rows.get(BASELINE))
        outliers = _mean(digits(row.right["add_global"]) / LEVELS)
        figures = rate(int(clean.sum()), len(clean)), outliers, ours
        lines.append([name, row.budget.epochs, len(clean), *figures, PAPER.get(name)])
    columns = {"row": "", "epochs": "d", "clouds": ",d", "clean": ".1%", "add-global": ".0%"}
    columns |= {"mCE": ".2f", "paper: clean % / mCE": ""}
    return markdown(columns, lines)


def members_table(folder):
    """Return the table of the main rows that `reproduce_members` stored."""
    stored = load(folder / MEMBERS_FILE)
    right = {name: {key: digits(text) for key, text in sets.items()} for name, sets in stored["right"].items()}
    corrupted = {
        name: np.mean([each for key, each in sets.items() if key not in ("training", CLEAN)], axis=0)
        for name, sets in right.items()
    }
    lines = []
    for name in _SHOWN:
        rates = [rate(int(right[name][key].sum()), len(right[name][key])) for key in ("training", "add_local")]
        gap = None if name == _WHOLE_COMMITTEE else _mean(100 * (corrupted[name] - corrupted[_WHOLE_COMMITTEE]))
        lines.append([name, *rates, gap])
    columns = {f"answer from ({stored['clouds']} clouds)": ""}
    columns |= dict.fromkeys(("training clouds", "add-local"), ".0%")
    return markdown(columns | {"all corruptions, less the committee": "+.1f"}, lines)


def _mean(values):
    return Estimate(value=values.mean(), interval=bootstrap(values[None]))
