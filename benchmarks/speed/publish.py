"""Store a table of timings, and write the stored ones into the docs.

python -m benchmarks.speed.publish

That writes the pages again from benchmarks/results/speed/, without timing anything. The table in NAME.json goes
between the two `<!-- NAME -->` lines of the page that has them.
"""

import os
import platform

import torch

from benchmarks import tables

FOLDER = tables.RESULTS / "speed"
PAGES = tables.DOCS / "results/speed.md", tables.DOCS / "reference/models.md"
_STATED = " Measured on one thread, as CPU time, with PyTorch 2.13.0+cpu."  # the pages state this once


def publish(name, columns, rows, note="", *, device="cpu", trial=False, **measured):
    """Print a table. Unless it is a trial, store it with what was `measured`, and write it into the page."""
    cpu = f"{torch.get_num_threads()} of {os.cpu_count()} {platform.machine()} CPU threads"
    cpu = "one thread, as CPU time" if torch.get_num_threads() == 1 else cpu
    machine = torch.cuda.get_device_name(device) if torch.device(device).type == "cuda" else cpu
    setting = f"Measured on {machine}, with PyTorch {torch.__version__}."
    result = {"note": f"{note} {setting}".strip(), "columns": columns, "rows": rows, **measured}
    print(f"\n{text(result)}", flush=True)
    if not trial:
        tables.store(FOLDER / f"{name}.json", result)
        write(name)


def text(result):
    """Give a stored table as Markdown, with its note."""
    return f"{tables.markdown(result['columns'], result['rows'])}\n{result['note']}"


def write(name):
    """Write a stored table into the page that has a place for it, if any does."""
    for page in PAGES:
        if f"<!-- {name} -->" in page.read_text("utf-8"):
            tables.write_into(page, name, text(tables.load(FOLDER / f"{name}.json")).removesuffix(_STATED))


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.json")):
        write(path.stem)
