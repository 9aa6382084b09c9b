"""The how-to on comparing a defense, executed."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np

from focuskit_pointcloud.data.demo import Demo

PAGE = (Path(__file__).parents[1] / "docs" / "how-to" / "compare-your-defense.md").read_text("utf-8")


def test_a_filter_of_ten_lines_runs_everywhere(cli, tmp_path, monkeypatch):
    source, program = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert len(source.splitlines()) <= 10
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_filter.py").write_text(source)
    np.save("scan.npy", Demo().corrupted("add_global", 5, limit=1).elements[0])
    printed = {}
    for line in re.findall(r"^focuskit (.*)", PAGE, re.MULTILINE):
        ran = cli(*shlex.split(line))
        assert ran.code == 0, ran.err
        printed[line.split()[0]] = ran.out

    mine = json.loads(Path("mine.json").read_text())
    strays = next(each for each in mine["sets"] if (each["corruption"], each["level"]) == ("add_global", 5))
    assert mine["policy"] == "my_filter:crowded" and all(1000 < kept < 1050 for kept in strays["kept"])
    assert json.loads(Path("mine-ifgm.json").read_text())["defense"] == "my_filter:crowded"
    assert "dropped" in printed["predict"] and "turn" in printed["analyze"]
    assert all(name in Path("comparison.html").read_text("utf-8") for name in ("mine", "sor", "refocusing"))
    exec(program, names := {})
    assert [step.action for step in names["analysis"].steps] == ["dropped", "clipped"]
    del sys.modules["my_filter"]
