"""The how-tos on scans, training, attacks and defenses."""

import csv
import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import focuskit
from focuskit_pointcloud import io
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.io.convention import turn_up


def write_scan(path, cloud):
    """The cloud in metres on a map, with z up and one stray point."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    io.write(path, turn_up(np.r_[cloud[:300], [[0, 9, 0]]], "y", "z") / 2 + [3000, 5000, 40])


def test_from_raw_scans_to_flagged_classes(follow):
    data = Demo()
    samples = data.split("train")
    for name, suffix in (("chair", "ply"), ("table", "pcd")):
        new, *examples = samples.elements[samples.labels == data.classes.index(name)][:16].numpy()
        write_scan(f"raw/new/{name}.ply", new)
        for at, cloud in enumerate(examples):
            write_scan(f"raw/examples/{name}/{at}.{suffix}", cloud)
    ball = np.random.default_rng(0).normal(size=(300, 3))
    write_scan("raw/new/unknown.ply", ball / np.linalg.norm(ball, axis=1, keepdims=True))

    reader = follow("docs/how-to/scans.md")
    assert "z is up in examples" in reader.printed[0] and io.read("cleaned/new/chair.ply").points[:, 2].max() < 41
    chair, table, unknown = reader.names["scans"]
    assert (chair.refocused.label, table.refocused.label) == ("chair", "table")
    assert (chair.flagged, table.flagged, unknown.flagged) == (False, False, True)
    assert len(list(csv.DictReader(Path("results.csv").read_text("utf-8-sig").splitlines()))) == 3


def test_cleaning(follow):
    points = np.random.default_rng(0).random((1000, 3)) * [30, 30, 0.02]
    points[7, 2] = 9
    io.write("scan.laz", points)
    reader = follow("docs/how-to/clean.md")
    assert np.flatnonzero(reader.names["is_outlier"]).tolist() == [7] and 7 in reader.names["result"].outliers
    assert any("removed 1 of 1,000 points (0.10%) by mine:Lonely" in each for each in reader.printed)


def test_reading_and_writing_files(follow):
    io.write("scan.laz", np.eye(3), {"intensity": np.arange(3)})
    follow("docs/reference/files.md")
    assert io.read("scan.ply").columns()["intensity"].tolist() == [0, 1, 2]


def test_training(follow):
    """The commands run as they are written, on ten small clouds in ModelNet40's place."""
    Path("data/modelnet40").mkdir(parents=True)
    samples = Demo().split("test")[:10]
    for split in ("train", "test"):
        with h5py.File(f"data/modelnet40/ply_data_{split}0.h5", "w") as file:
            file["data"], file["label"] = samples.elements[:, :40].numpy(), samples.labels[:, None].numpy()
    *trained, analysed = follow("docs/how-to/training.md").printed
    assert [each.count("\nepoch ") + 1 for each in trained] == [30, 90, 100]
    policies = [focuskit.open_model(f"{name}.safetensors").card.policy for name in ("model", "trained", "hardened")]
    assert policies[0] != "none" and policies[1:] == ["none", "none"]
    assert analysed.count("72 samples") == 1


def test_attacking(follow):
    names = follow("docs/how-to/attacks.md").names
    static, adaptive = (json.loads(Path(f"{name}.json").read_text()) for name in ("static", "adaptive"))
    assert (static["adaptive"], adaptive["adaptive"]) == (False, True)
    assert adaptive["success_rate"] > 1 - adaptive["clean_accuracy"]
    assert Path("comparison.html").is_file()
    assert names["outcome"].success.any()
    assert names["own"].attack == "one-step"
    assert names["own"].clouds[0].l2 == pytest.approx(0.05 * 3072**0.5, rel=0.05)


def test_a_filter_of_ten_lines_runs_everywhere(follow):
    np.save("scan.npy", Demo().corrupted("add_global", 5, limit=1).elements[0])
    reader = follow("docs/how-to/compare-your-defense.md")
    assert len(Path("my_filter.py").read_text().splitlines()) <= 10
    mine = json.loads(Path("mine.json").read_text())
    strays = next(each for each in mine["sets"] if (each["corruption"], each["level"]) == ("add_global", 5))
    assert mine["policy"] == "my_filter:crowded" and all(1000 < kept < 1050 for kept in strays["kept"])
    assert json.loads(Path("mine-ifgm.json").read_text())["defense"] == "my_filter:crowded"
    *_, predicted, _, composed = reader.printed
    assert "refocusing: dropped" in predicted and "turned" in composed
    assert all(name in Path("comparison.html").read_text("utf-8") for name in ("mine", "sor", "refocusing"))
    assert [step.action for step in reader.names["analysis"].steps] == ["dropped", "clipped"]


def test_reports(follow):
    Path("today").mkdir()
    np.save("today/chair.npy", Demo().split("test").elements[3])
    follow("docs/how-to/reports.md")
    assert Path("paper/gains.tex").is_file() and Path("paper/overall.md").is_file()
    assert len(Path("samples.csv").read_text("utf-8").splitlines()) == 1 + 24
    assert "8 samples" in Path("stream.html").read_text("utf-8")
