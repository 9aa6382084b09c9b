"""The gallery's page, executed on a few real samples."""

import importlib.util
import re
from pathlib import Path

import pytest
import torch

from benchmarks import tables
from benchmarks.gallery import entries, run

PAGE = (Path(__file__).parents[1] / "docs/how-to/gallery.md").read_text(encoding="utf-8")
IMPORTS, *BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
# By entry: the kind of element, and the shape of the answer.
EXPECTED = {
    "pointnet2": ("points", (12, 10)),
    "public_pointnet": ("points", (12, 40)),
    "pyg_clouds": ("points", (12, 10)),
    "pyg_graphs": ("graph", (12, 2)),
    "cls_transformer": ("points", (12, 10)),
    "normals": ("points", (12, 4)),
    "timm_resnet": ("image", (18, 1000)),
    "series": ("sequence", (12, 2)),
    "bags": ("set", (1,)),
    "segmentation": ("points", (12, 5, 512)),
}


@pytest.mark.parametrize(("name", "block"), list(zip(EXPECTED, BLOCKS, strict=True)), ids=list(EXPECTED))
def test_each_model_takes_at_most_five_lines(test_data, monkeypatch, name, block):
    package = {"pyg": "torch_geometric", "timm": "timm"}.get(name.partition("_")[0], "torch")
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"{package} is not installed")
    monkeypatch.setattr(entries, "QUICK", True)
    made, names = [], {}
    exec(IMPORTS, names)
    build = names["Refocuser"]
    names["Refocuser"] = lambda model: made.append(build(model)) or made[-1]
    exec(block, names)
    result = names["result"]
    assert f"entries.{name}()" in block and len(block.splitlines()) <= 5
    assert (made[0].network.kind, result.logits.shape) == EXPECTED[name]
    assert result.flagged is not None and torch.equal(result.logits, result.plain_logits)  # too few to try repair on


def test_the_table_is_that_of_the_stored_result():
    assert run.table(tables.load(run.RESULT)).strip() in (tables.DOCS / "results/gallery.md").read_text("utf-8")
