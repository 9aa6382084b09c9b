import re
from pathlib import Path


def test_the_tutorial_runs(capsys):
    page = (Path(__file__).parents[1] / "docs" / "index.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "['chair', 'chair']" in capsys.readouterr().out
