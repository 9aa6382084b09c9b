"""The README and the tutorial."""

import re
import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def examples(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "docs/examples", tmp_path / "docs/examples")


def test_the_tutorial(follow, capsys):
    predicted, analysed = follow("docs/index.md").printed
    assert "over-focused" in predicted and "turned" in analysed
    assert "['chair', 'chair']" in capsys.readouterr().out


def test_the_readme_shows_what_its_command_prints(follow):
    reader = follow("README.md")
    [printed], [shown] = reader.printed, reader.shown
    assert printed.splitlines()[0] == shown.splitlines()[0]
    assert re.sub(r"\d", "0", printed) == re.sub(r"\d", "0", shown)  # a last digit may differ between processors
    assert reader.names["result"].flagged[0] and not reader.names["result"].flagged.all()
