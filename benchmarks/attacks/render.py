"""Write the stored attack results into docs/results/attacks.md and docs/results/defenses.md.

python -m benchmarks.attacks.render
"""

import numpy as np

from benchmarks.accuracy.reproduce_rows import digits
from benchmarks.attacks import cells
from benchmarks.tables import DOCS, RESULTS, load, markdown, rate, write_into
from focuskit.results.document import Estimate
from focuskit.results.metrics import bootstrap

FEWEST_CLOUDS = 20
SHOWN_BOUNDS = cells.CHAMFER_BOUNDS[1:3]


def counts_of(stored, cell):
    """Return a cell's counts, or None if it has too few clouds to say anything."""
    counts = stored.get(cell.options)
    return counts if counts and counts["clouds"] >= FEWEST_CLOUDS else None


def success(counts):
    """Return the share of clouds that the attack fooled."""
    return rate(counts["fooled"], counts["clouds"])


def accuracy(counts):
    """Return the share of clouds that are still classified rightly."""
    return rate(counts["clouds"] - counts["fooled"], counts["clouds"])


def gain(counts, reference):
    """Return the gain in accuracy over another cell in points, paired on the clouds that both saw."""
    shared = min(counts["clouds"], reference["clouds"])
    gains = 100 * (digits(reference["each_fooled"][:shared]) - digits(counts["each_fooled"][:shared]))
    return Estimate(value=gains.mean(), interval=bootstrap(gains[np.newaxis]))


def bounded(stored):
    lines = []
    for name, cell, reference in cells.BOUNDED:
        counts, other = counts_of(stored, cell), reference and counts_of(stored, reference)
        if counts:
            lines.append([cell.model, name, counts["clouds"], accuracy(counts), gain(counts, other) if other else None])
    columns = {"model": "", "attack": "", "clouds": "d", "still right": ".0%", "less its reference": "+.0f"}
    return markdown(columns, lines)


def distortion(stored):
    lines = []
    for attack in cells.PUBLISHED:
        lines.append([attack])
        for model in cells.DISTORTED:
            counts = counts_of(stored, cells.published(model, attack, 0))
            within = [rate(counts["fooled_within"][str(bound)], counts["clouds"]) for bound in SHOWN_BOUNDS]
            lines[-1] += [*within, success(counts)]
    names = [f"{model}, {bound}" for model in cells.DISTORTED for bound in (*SHOWN_BOUNDS, "any")]
    return markdown({"attack": ""} | dict.fromkeys(names, ".0%"), lines)


def query(stored):
    lines = []
    for cell, printed in cells.QUERIES:
        counts = counts_of(stored, cell)
        if counts:
            defense = f"{cell.defense}, adaptive" if cell.adaptive else cell.defense
            lines.append([cell.model, defense, counts["clouds"], success(counts), printed and printed / 100])
    return markdown({"model": "", "defense": "", "clouds": "d", "success": ".0%", "paper": ".1%"}, lines)


def gradient(stored):
    lines = []
    for defense, (clean, *attacked) in cells.GRADIENT.items():
        static = [success(stored[cell.options]) for cell in attacked if not cell.adaptive]
        adaptive = [success(stored[cell.options]) for cell in attacked if cell.adaptive]
        lines.append([defense, accuracy(stored[clean.options]), *static, max(adaptive, key=lambda each: each.value)])
    names = [f"{attack}, static" for attack in cells.GRADIENT_ATTACKS]
    return markdown({"defense": ""} | dict.fromkeys(["clean accuracy", *names, "the best, adaptive"], ".0%"), lines)


def speed(stored):
    fields = "clouds", "max_queries", "ratio", "same_outcome", "same_queries"
    lines = [[hardware, *(figures[name] for name in fields)] for hardware, figures in stored.items()]
    columns = {"hardware": "", "clouds": "d", "query limit": "d", "times as fast": ".1f"}
    return markdown(columns | {"same outcome": "d", "same count": "d"}, lines)


def tables():
    """Yield each table's page, name and text."""
    for page, writers in {"attacks.md": (distortion, speed), "defenses.md": (bounded, query, gradient)}.items():
        for write in writers:
            yield DOCS / "results" / page, write.__name__, write(load(RESULTS / "attacks" / f"{write.__name__}.json"))


if __name__ == "__main__":
    for table in tables():
        write_into(*table)
