"""The Refocusing paper's classification tables, one row at a time.

    python -m benchmarks.accuracy.reproduce run --epochs 10 --clouds 600 [--jobs 4] [ROW ...]
    python -m benchmarks.accuracy.reproduce run --schedule paper dgcnn/epic+refocusing+wolfmix
    python -m benchmarks.accuracy.reproduce run --checkpoint GDANet_ModelNet40_93.4.t7 gdanet/public
    python -m benchmarks.accuracy.reproduce table [--docs]

A row is ARCHITECTURE/METHODS and may be a pattern such as 'compact/*'. Each finished row is one JSON
file in --out. Run again after a kill: finished rows are skipped and training goes on from its last epoch.
"""

import argparse
import fnmatch
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import numpy as np
import torch

from benchmarks.accuracy.reproduce_rows import ROWS, Budget, Row, load_row, row_path, store_row
from benchmarks.accuracy.reproduce_table import PAPER, PUBLIC, members_table, methods_table
from benchmarks.tables import DOCS, write_into
from focuskit import FocuskitError, analyze, open_data, open_model, refocus_train
from focuskit.data.sources import cache_folder
from focuskit.loading import pick_device
from focuskit.modality import installed
from focuskit.results.document import Estimate

SMALL = ["dgcnn/vanilla", "dgcnn/refocusing", *(name for name in PAPER if name.startswith("compact/"))]


def recipe_of(name, arguments):
    return installed()["pointcloud"].recipe(f"{arguments.schedule}+{name.split('/')[1]}")


def budget_of(name, arguments):
    if name in PUBLIC:
        return Budget(data=arguments.data, clouds=arguments.clouds, seed=arguments.seed)
    recipe = recipe_of(name, arguments)
    return Budget(
        data=arguments.data,
        clouds=arguments.clouds,
        seed=arguments.seed,
        schedule=arguments.schedule,
        epochs=arguments.epochs or recipe.epochs,
        batch_size=arguments.batch_size or recipe.batch_size,
        training_clouds=arguments.training_clouds,
    )


def checkpoint_of(name, budget, arguments):
    settings = "-".join(map(str, budget.model_dump(exclude={"clouds", "data"}).values()))
    return arguments.checkpoints / f"{name.replace('/', '-')}-{Path(budget.data).name}-{settings}.safetensors"


def trained(name, budget, arguments):
    """The row's checkpoint, trained now unless an earlier run left it.

    EPiC's three networks share no weights with a fourth, so a finished EPiC + Refocusing run serves for EPiC too.
    """
    architecture, methods = name.split("/")
    path = checkpoint_of(name, budget, arguments)
    larger = checkpoint_of(name.replace("epic", "epic+refocusing"), budget, arguments)
    if not path.is_file() and larger.is_file():
        return larger
    if not path.is_file():
        refocus_train(
            architecture,
            budget.data,
            path,
            recipe=f"{budget.schedule}+{methods}",
            limit=budget.training_clouds,
            resume=True,
            device=arguments.device,
            **budget.model_dump(include={"epochs", "batch_size", "seed"}),
        )
    return path


def run_row(name, arguments):
    start, budget, device = time.monotonic(), budget_of(name, arguments), pick_device(arguments.device)
    if arguments.jobs > 1:
        torch.set_num_threads(max(1, os.cpu_count() // arguments.jobs))
    model = open_model(arguments.checkpoint if name in PUBLIC else trained(name, budget, arguments), device)
    influence, policy = PUBLIC.get(name) or (None, recipe_of(name, arguments).policy)
    analysis = analyze(model, budget.data, limit=budget.clouds, influence=influence, policy=policy, seed=budget.seed)
    right = {}
    for each in analysis.sets:
        right[each.corruption] = right.get(each.corruption, 0) + np.equal(each.refocused, each.label)
    row = Row(
        name=name,
        budget=budget,
        hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        title=analysis.data,
        test_clouds=len(open_data(budget.data, model.modality).split("test")),
        mce=mce_of(analysis.refocused),
        plain_mce=mce_of(analysis.plain),
        right={corruption: "".join(map(str, levels)) for corruption, levels in right.items()},
    )
    store_row(row, arguments.out)
    summary = analysis.refocused
    return f"{name}: {summary.clean_accuracy:.1%}, mCE {summary.mce} in {time.monotonic() - start:.0f} s"


def mce_of(summary):
    return None if summary.mce is None else Estimate(value=summary.mce, interval=summary.mce_interval)


def pending_rows(arguments):
    names = []
    for pattern in arguments.rows:
        matches = fnmatch.filter([*PAPER, *PUBLIC] if arguments.checkpoint else PAPER, pattern)
        if not matches:
            raise FocuskitError(
                f"no row {pattern!r}; choose from {', '.join(PAPER)}, or gdanet/public with --checkpoint"
            )
        names += matches
    for name in dict.fromkeys(names):
        path = row_path(name, arguments.out)
        if not path.is_file():
            yield name
        elif load_row(name, arguments.out).budget != budget_of(name, arguments):
            raise FocuskitError(f"{path} was run under another budget; delete it or choose another --out")


def run(arguments):
    names = list(pending_rows(arguments))
    if arguments.jobs == 1 or not names:
        for name in names:
            print(run_row(name, arguments), flush=True)
        return
    data = open_data(arguments.data, installed()["pointcloud"])
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = {pool.submit(run_row, name, arguments): name for name in names}
        for corruption in data.suite:  # fills the cache of a rebuilt suite while the first rows train
            for level in data.levels:
                data.corrupted(corruption, level, arguments.seed, limit=1)
        for job in as_completed(jobs):
            print(f"{jobs[job]} failed: {job.exception()!r}" if job.exception() else job.result(), flush=True)
    for job in jobs:
        job.result()


def table(arguments):
    if not arguments.docs:
        print(methods_table(arguments.out))
        return
    page = DOCS / "results" / "reproduction.md"
    write_into(page, "methods", methods_table(arguments.out))
    write_into(page, "members", members_table(arguments.out))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    running, rendering = commands.add_parser("run"), commands.add_parser("table")
    for command, action in ((running, run), (rendering, table)):
        command.set_defaults(action=action)
        command.add_argument("--out", type=Path, default=ROWS)
    rendering.add_argument("--docs", action="store_true", help="write the tables into docs/results/reproduction.md")
    running.add_argument("rows", nargs="*", default=SMALL, help="default: compact/*, and DGCNN plain and refocused")
    running.add_argument("--schedule", default="default", help="default, paper or paper-code")
    running.add_argument("--epochs", type=int, help="instead of the schedule's")
    running.add_argument("--batch-size", type=int, help="instead of the schedule's")
    running.add_argument("--training-clouds", type=int, help="train on a seeded sample")
    running.add_argument("--clouds", type=int, help="a seeded sample of each test set")
    running.add_argument("--data", default="modelnetc")
    running.add_argument("--checkpoint", help="the file for the row gdanet/public")
    running.add_argument("--checkpoints", type=Path, default=cache_folder() / "reproduce", help="for trained models")
    running.add_argument("--device", default="auto")
    running.add_argument("--jobs", type=int, default=1, help="rows at once, each in its own process")
    running.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        arguments.action(arguments)
    except FocuskitError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
