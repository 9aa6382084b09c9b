"""The one way that benchmarks store results and write tables."""

import json
import re
from pathlib import Path

from focuskit.report.draw.tables import as_markdown
from focuskit.results.document import Estimate, Table
from focuskit.results.metrics import wilson
from focuskit.support.files import write_text

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"


def rate(successes, count):
    """A cell for a rate, with its Wilson interval."""
    return Estimate(value=successes / count, interval=wilson(successes, count))


def markdown(columns, rows):
    """A Markdown table. `columns` maps each heading to the format of its numbers, or to "" for text."""
    return as_markdown(Table(name="", title="", columns=columns, rows=rows))


def write_into(page, name, text):
    """Replace what stands between the two `<!-- name -->` lines of a page."""
    marker = f"<!-- {name} -->\n"
    before, _, after = page.read_text("utf-8").split(marker)
    write_text(page, f"{before}{marker}{text.rstrip()}\n{marker}{after}")


def store(path, result):
    """Write plain data as JSON that can be read in a diff: a field a line, with each list of numbers on one."""
    text = json.dumps(result, indent=1)
    write_text(path, re.sub(r"\[\n[-+.,\de\s]*\]", lambda numbers: json.dumps(json.loads(numbers[0])), text) + "\n")


def load(path):
    """What `store` wrote."""
    return json.loads(path.read_bytes())
