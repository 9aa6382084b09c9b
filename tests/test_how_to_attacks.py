"""The how-to on attacks, executed."""

import json
import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "how-to" / "attacks.md").read_text("utf-8")


def test_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^focuskit (.*)", PAGE, re.MULTILINE):
        ran = cli(*shlex.split(line))
        assert ran.code == 0, ran.err
    static, adaptive = (json.loads(Path(f"{name}.json").read_text()) for name in ("static", "adaptive"))
    assert (static["adaptive"], adaptive["adaptive"]) == (False, True)
    assert adaptive["success_rate"] > 1 - adaptive["clean_accuracy"]
    assert Path("comparison.html").is_file()


def test_the_programs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    assert names["outcome"].success.any()
    assert names["own"].attack == "one-step"
    assert names["own"].clouds[0].l2 == pytest.approx(0.05 * 3072**0.5, rel=0.05)
