import csv
import re
import shlex
from pathlib import Path

import numpy as np

from focuskit_pointcloud import io
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.io.convention import turn_up

PAGE = Path(__file__).parents[2] / "docs/how-to/scans.md"


def write_scan(path, cloud):
    """The cloud in metres on a map, with z up and one stray point."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    io.write(path, turn_up(np.r_[cloud[:300], [[0, 9, 0]]], "y", "z") / 2 + [3000, 5000, 40])


def test_the_page_leads_from_raw_scans_to_flagged_classes(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    data = Demo()
    samples = data.split("train")
    for name, suffix in (("chair", "ply"), ("table", "pcd")):
        new, *examples = samples.elements[samples.labels == data.classes.index(name)][:16].numpy()
        write_scan(f"raw/new/{name}.ply", new)
        for at, cloud in enumerate(examples):
            write_scan(f"raw/examples/{name}/{at}.{suffix}", cloud)
    ball = np.random.default_rng(0).normal(size=(300, 3))
    write_scan("raw/new/unknown.ply", ball / np.linalg.norm(ball, axis=1, keepdims=True))

    names, printed = {}, ""
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(block, names)
            continue
        words = [sorted(Path().glob(word)) if "*" in word else [word] for word in shlex.split(block)[1:]]
        ran = cli(*(word for expanded in words for word in expanded))
        assert ran.code == 0, ran.err
        printed += ran.out
    assert "z is up in examples" in printed and io.read("cleaned/new/chair.ply").points[:, 2].max() < 41
    chair, table, unknown = names["scans"]
    assert (chair.refocused.label, table.refocused.label) == ("chair", "table")
    assert (chair.flagged, table.flagged, unknown.flagged) == (False, False, True)
    assert len(list(csv.DictReader(Path("results.csv").read_text("utf-8-sig").splitlines()))) == 3
