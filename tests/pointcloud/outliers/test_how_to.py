import re
import shlex
import sys
from pathlib import Path

import numpy as np

from focuskit_pointcloud import io

PAGE = Path(__file__).parents[3] / "docs/how-to/clean.md"


def test_every_block_of_the_page_runs(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    points = np.random.default_rng(0).random((1000, 3)) * [30, 30, 0.02]
    points[7, 2] = 9
    io.write("scan.laz", points)
    text, names = PAGE.read_text("utf-8"), {}
    usage, own = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    Path("mine.py").write_text(own)
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        ran = cli(*shlex.split(line)[1:])
        assert ran.code == 0, ran.err
    exec(usage, names)
    assert np.flatnonzero(names["is_outlier"]).tolist() == [7] and 7 in names["result"].outliers
    assert "removed 1 of 1,000 points (0.10%) by mine:Lonely" in ran.out
    del sys.modules["mine"]
