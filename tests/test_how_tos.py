"""The how-to pages, executed."""

import json
import re
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from focuskit.modality import installed


def blocks(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_wrapping_a_model():
    names = {}
    for block in blocks("how-to/wrap-your-model.md", "python"):
        exec(block, names)
    assert names["refocuser"](names["batch"]).focus.argmax() == 0


@pytest.fixture
def series(tmp_path, monkeypatch):
    """The page's module as an installed distribution, beside data for it."""
    project = tomllib.loads(blocks("how-to/add-a-modality.md", "toml")[0])["project"]
    (tmp_path / "focuskit_series.py").write_text(blocks("how-to/add-a-modality.md", "python")[0])
    (info := tmp_path / "focuskit_series-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    (info / "entry_points.txt").write_text(f"[{group}]\nseries = {points['series']}\n")
    random = np.random.default_rng(0)
    for axis, label in enumerate(["walk", "run", "sit"]):
        (tmp_path / "recordings" / label).mkdir(parents=True)
        for number in range(60):
            values = 0.3 * random.standard_normal((random.choice([48, 64]), 3))
            values[:, axis] += 2 * np.sin(np.arange(len(values)))
            np.save(tmp_path / "recordings" / label / f"{number}.npy", values)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    installed.cache_clear()
    yield
    installed.cache_clear()
    sys.modules.pop("focuskit_series", None)


def test_adding_a_modality(series, cli):
    module, check = blocks("how-to/add-a-modality.md", "python")
    assert len(module.splitlines()) < 50
    for line in blocks("how-to/add-a-modality.md", "sh")[0].splitlines():
        ran = cli(*shlex.split(line)[1:])
        assert ran.code == 0, ran.err
    assert "walk" in ran.out.replace("recordings/walk", "")
    analysis = json.loads(Path("analysis.json").read_text())
    assert analysis["refocused"]["clean_accuracy"] > 0.9
    assert analysis["refocused"]["corrupted_accuracy"] > analysis["plain"]["corrupted_accuracy"] + 0.2
    exec(check, {})
