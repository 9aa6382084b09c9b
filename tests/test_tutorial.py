"""The README and the tutorial, executed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Runs a page's focuskit commands beside a copy of the examples, and gives what each printed."""
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)

    def commands(page):
        lines = re.findall(r"^focuskit (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
        ran = [cli(*shlex.split(line, comments=True)) for line in lines]
        assert [each.code for each in ran] == [0] * len(lines), [each.err for each in ran]
        return [each.out for each in ran]

    return commands


def test_the_tutorial_runs(run, capsys):
    predicted, analysed = run("docs/index.md")
    assert "over-focused" in predicted and "turned" in analysed
    exec(blocks("docs/index.md", "python")[0], {})
    assert "['chair', 'chair']" in capsys.readouterr().out


def test_the_readme_shows_what_its_commands_print(run):
    assert run("README.md")[0].startswith(blocks("README.md", "text")[0].partition("  focus ")[0])
    exec(blocks("README.md", "python")[0], names := {})
    assert names["result"].flagged[0] and not names["result"].flagged.all()
