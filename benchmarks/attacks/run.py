"""Fill the tables of docs/results/attacks.md and docs/results/defenses.md.

    python -m benchmarks.attacks.run run runs/attacks --dgcnn FILE --pointnet FILE --gdanet FILE
    python -m benchmarks.attacks.run render runs/attacks

`run` fits the trained defenses and works through `attack_cells.plan` in parallel processes. Each
cell becomes a line of JSON as it ends. A second run into the same folder does what is still missing.
"""

import contextlib
import fcntl
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
_SPEED_SECONDS = 14


def read_cells(folder: Path) -> list[dict]:
    """Every whole line in the folder's `.jsonl` and `.jsonl.gz` files."""
    cells = []
    for path in sorted(folder.glob("*.jsonl*")):
        for line in (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).splitlines():
            with contextlib.suppress(json.JSONDecodeError):
                cells.append(json.loads(line))
    return cells


@app.command()
def run(
    out: Path,
    small: str = "default",
    dgcnn: str | None = None,
    dgcnn_refocused: str | None = None,
    pointnet: str | None = None,
    gdanet: str | None = None,
    workers: int = 10,
    seconds: Annotated[float, typer.Option(help="Stop after this long.")] = 86400,
    clouds: Annotated[int | None, typer.Option(help="At most so many a cell; 25 times it for accuracy.")] = None,
    skip: Annotated[str | None, typer.Option(help="Leave out cells: a regex on KIND MODEL ATTACK DEFENSE.")] = None,
    tiny: Annotated[bool, typer.Option(help="A smoke test: two clouds and one step a cell.")] = False,
    device: str = "auto",
) -> None:
    """Run the cells. The speed comparison comes last, with the device to itself."""
    end = time.monotonic() + seconds
    out.mkdir(parents=True, exist_ok=True)
    given = {
        "default": small,
        "shipped": small,
        "dgcnn": dgcnn,
        "dgcnn-refocused": dgcnn_refocused,
        "pointnet": pointnet,
        "gdanet": gdanet,
    }
    models = [(name, file) for name, file in given.items() if file]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    with tempfile.TemporaryDirectory() as claims:

        def start(role: str) -> subprocess.Popen:
            setup = json.dumps([str(out), claims, models, device, tiny, clouds, skip])
            return subprocess.Popen(
                [sys.executable, "-m", "benchmarks.attacks.run", role, setup], env=environment, stdin=subprocess.PIPE
            )

        timer = start("time") if dgcnn and not any(out.glob("*speed*")) else None
        pool, restarts = [start("work") for _ in range(workers)], 0
        try:
            while pool and time.monotonic() < end - _SPEED_SECONDS * bool(timer):
                time.sleep(0.2)
                for worker in [each for each in pool if each.poll() is not None]:
                    pool.remove(worker)
                    if worker.returncode and (restarts := restarts + 1) <= 4 * workers:
                        pool.append(start("work"))
        finally:
            for worker in pool:
                worker.kill()
            for worker in pool:
                worker.wait()
        if timer:
            try:
                timer.communicate(b"go\n", timeout=max(end - time.monotonic(), 1))
            except subprocess.TimeoutExpired:
                timer.kill()
    cells = read_cells(out)
    print(f"{sum('done' in cell for cell in cells)} jobs done, {sum('error' in cell for cell in cells)} failures")


@app.command(hidden=True)
def work(setup: str) -> None:
    """Do each job that no other worker has claimed."""
    import torch

    from benchmarks.attacks.cells import Bench, Job, plan

    out, claims, models, device, tiny, clouds, skip = json.loads(setup)
    bench = Bench(tuple(map(tuple, models)), device, Path(claims), tiny, skip)
    finished = [Job(*cell["done"]) for cell in read_cells(Path(out)) if "done" in cell]
    done = {(job[:4], cloud) for job in finished for cloud in range(job.start, job.stop)}
    with (Path(out) / "cells.jsonl").open("a") as file:

        def record(cell: dict) -> None:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write("\n" + json.dumps(cell, separators=(",", ":")))  # never joins a line that a kill cut short
            file.flush()
            fcntl.flock(file, fcntl.LOCK_UN)

        for number, job in enumerate(plan(clouds)):
            missing = any((job[:4], cloud) not in done for cloud in range(job.start, job.stop))
            if not missing or not bench.wanted(job) or (tiny and job.start):
                continue
            try:
                (Path(claims) / str(number)).touch(exist_ok=False)
            except FileExistsError:
                continue
            for _ in range(3):
                start, crowded = time.monotonic(), False
                try:
                    for cell in bench.run(job):
                        record(cell)
                    record({"done": job, "seconds": round(time.monotonic() - start, 1)})
                except Exception as error:
                    crowded = isinstance(error, torch.OutOfMemoryError)
                    record({"failed": job, "error": traceback.format_exc(-4)})
                    print(job, repr(error)[:200], flush=True)
                if torch.cuda.is_initialized():
                    torch.cuda.synchronize()  # raises if the context is broken, and the worker is replaced
                    torch.cuda.empty_cache()
                if not crowded:
                    break
                time.sleep(1)


@app.command("time", hidden=True)
def time_queries(setup: str) -> None:
    """Get ready, and run the speed comparison when told that the workers are gone."""
    from benchmarks.attacks.cells import Bench
    from benchmarks.attacks.speed import compare
    from focuskit.support.files import write_text

    out, claims, models, device, tiny, *_ = json.loads(setup)
    bench = Bench(tuple(map(tuple, models)), device, Path(claims), tiny)
    model = bench.model("dgcnn")
    batch = bench.clouds(model, 0, 2 if tiny else 100)[1]
    next(compare(model, batch, 4))
    if sys.stdin.readline():
        for figures in compare(model, batch, 4 if tiny else 200):
            write_text(Path(out) / "speed.jsonl", json.dumps(figures) + "\n")


@app.command()
def render(folder: Path, docs: Path = Path("docs")) -> None:
    """Rewrite the marked tables in the docs from the folder's cells."""
    from benchmarks.attacks.render import rewrite

    rewrite(docs, read_cells(folder))


if __name__ == "__main__":
    app()
