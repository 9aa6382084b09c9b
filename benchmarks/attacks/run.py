"""Run the cells of one attack table, and store their counts in benchmarks/results/attacks.

    python -m benchmarks.attacks.run TABLE [--only TEXT] [--clouds N]

The tables are bounded, query, distortion and gradient. Counts are stored after every batch, and
the same command goes on from them. The clouds are those that `focuskit attack --limit N` takes.
`benchmarks.attacks.render` writes the tables into the docs.
"""

import time
from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.attacks.cells import CHAMFER_BOUNDS, DRAWS, FIT_STEPS, TABLES
from benchmarks.tables import RESULTS, load, store
from focuskit import open_data, open_model
from focuskit.support.registry import choose
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks import build_attack
from focuskit_pointcloud.defenses import defend
from focuskit_pointcloud.ops.dense import chamfer


def attack_batches(cell, start, stop, data, device):
    """Yield the hardware, the clean clouds, whether each is classified rightly, and the attack's outcome."""
    model = open_model(cell.model, device)
    data, place = open_data(data, model.modality), model.network.device
    victim = defend(model, cell.defense, data, fit_steps=FIT_STEPS)
    if cell.surrogate:
        guide = defend(open_model(cell.surrogate, device))
    else:
        guide = None if cell.adaptive or cell.defense == "none" else defend(model)
    attack, test = build_attack(cell.attack, **cell.settings), data.split("test")
    order = np.random.default_rng(0).permutation(len(test))[:stop]
    hardware, size = (torch.cuda.get_device_name(place), 50) if place.type == "cuda" else ("CPU", 4)
    for first in range(start, len(order), size):
        batch = test[order[first : first + size]].to(place)
        labels = model.labels_for(data).to(place)[batch.labels]
        with seeded(place, first):
            outcome = attack(victim, batch.elements, labels, surrogate=guide, draws=DRAWS)
            right = victim.predict(batch.elements) == labels
        yield hardware, batch.elements, right, outcome


def add_batch(counts, table, clean, right, outcome):
    """Add one batch to a cell's counts."""
    counts["clouds"] += len(clean)
    counts["fooled"] += int(outcome.success.sum())
    if table == "bounded":  # Its cells are compared cloud by cloud.
        counts["each_fooled"] = counts.get("each_fooled", "") + "".join(map(str, outcome.success.int().tolist()))
    if table == "distortion":  # A cloud that is wrong already needs no distortion.
        needed = chamfer(outcome.points, clean) * right
        within = counts.setdefault("fooled_within", {})
        for bound in CHAMFER_BOUNDS:
            within[str(bound)] = within.get(str(bound), 0) + int((outcome.success & (needed <= bound)).sum())
    if outcome.queries is not None:
        counts["queries"] = counts.get("queries", 0) + int(outcome.queries.sum())


def main(
    table: str,
    only: str = typer.Option("", help="Run the cells whose options end in this text."),
    clouds: int = typer.Option(None, help="Stop each cell at this many clouds."),
    data: str = "modelnet40",
    out: Path = RESULTS / "attacks",
    device: str = "auto",
):
    path = out / f"{table}.json"
    stored = load(path) if path.is_file() else {}
    for cell in choose("table", table, TABLES):
        counts = stored.get(cell.options, {"hardware": [], "clouds": 0, "fooled": 0})
        stop, start = min(clouds or cell.clouds, cell.clouds), time.process_time()
        if not cell.options.endswith(only) or counts["clouds"] >= stop:
            continue
        for hardware, *batch in attack_batches(cell, counts["clouds"], stop, data, device):
            counts["hardware"] = sorted({*counts["hardware"], hardware})
            add_batch(counts, table, *batch)
            stored[cell.options] = counts
            store(path, stored)
        seconds = time.process_time() - start
        print(f"{cell.options}: {counts['fooled']} of {counts['clouds']} fooled, {seconds:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    typer.run(main)
