"""The notebooks of the docs, executed."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "docs" / "notebooks"


def run(name):
    names = {"__name__": "notebook"}
    for cell in json.loads((FOLDER / f"{name}.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    return names


def test_analyzing_a_model():
    names = run("analyze-your-model")
    clean, strays, _ = names["analysis"].corruptions
    assert names["result"].flagged[0] and "dropped" in names["result"].edits[0]
    lost = clean.plain.accuracy - strays.plain.accuracy  # it varies with how the processor rounds in training
    assert clean.refocused.accuracy > 0.8 and lost > 0.1
    assert strays.refocused.accuracy - strays.plain.accuracy > 0.75 * lost
    assert "<iframe" in names["analysis"]._repr_html_()


def test_comparing_a_defense():
    names = run("compare-your-defense")
    assert [each.policy for each in names["analyses"].values()] == ["notebook:crowded", "sor", "gated:2"]
    assert names["attacks"]["mine"].defense == "notebook:crowded"
    assert "mine" in names["focuskit"].open_runs(names["attacks"])._repr_html_()
