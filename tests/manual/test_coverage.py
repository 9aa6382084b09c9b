"""No page of the manual goes unchecked."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from focuskit.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_every_page_with_instructions_is_followed():
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    followed = set(re.findall(r'follow\("(.+?)"\)', tests))
    how_tos = {f"docs/how-to/{page.name}" for page in PAGES if page.parent.name == "how-to"}
    # tests/test_gallery.py runs each Python block of the gallery alone, since some need further packages.
    assert {"README.md", "docs/index.md", *how_tos} - followed == {"docs/how-to/gallery.md"}
    assert set(re.findall(r"```(\w+)", (ROOT / "docs/how-to/gallery.md").read_text("utf-8"))) == {"python"}


def test_every_notebook_is_run():
    tests = (ROOT / "tests/test_notebooks.py").read_text("utf-8")
    assert {path.stem for path in ROOT.glob("docs/**/*.ipynb")} == set(re.findall(r'run\("(.+?)"\)', tests))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_option_of_a_quoted_command_exists(page):
    commands = typer.main.get_command(app).commands
    text = page.read_text("utf-8").replace("\\\n", "")
    for name, rest in re.findall(r"(?:^|`)focuskit ([a-z-]+)([^`\n]*)", text, re.MULTILINE):
        used = {word for word in shlex.split(rest.replace("'", "")) if word.startswith("--")}
        if used:
            assert used <= {option for each in commands[name].params for option in each.opts}, name


def test_results_are_at_most_a_quarter_of_the_text():
    words = {page: len(page.read_text("utf-8").split()) for page in PAGES if page.name != "README.md"}
    results = sum(count for page, count in words.items() if page.parent.name == "results")
    assert results / sum(words.values()) <= 0.25
