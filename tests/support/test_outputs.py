"""Every output of every command, aimed at files that it must leave alone and at its own earlier output."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.torch
import torch

import focuskit
from focuskit import FocuskitError
from focuskit.modality import installed
from focuskit.predict import predict
from focuskit_pointcloud import io
from focuskit_pointcloud.attacks.run import run_attack
from focuskit_pointcloud.outliers import clean

FEW = "--data parts --model model.safetensors --limit 2"
COMMANDS = {
    f"analyze {FEW} --corruption scale --policy none": "json html csv",
    "predict scan.csv --model model.safetensors": "json html csv",
    "report run.json": "json html csv",
    f"certify {FEW} --size 16 --votes 4": "json",
    "calibrate --data parts --model model.safetensors": "out json",
    "refocus-train --data parts --epochs 1": "out json",
    f"attack {FEW} --attack none": "save json html csv",
    "clean scan.csv --method sor": "out json html",
    "data list": "json",
    "data fetch demo": "json",
    "data verify demo": "json",
    "corrupt --data parts --corruption scale --out suite": "json",
}
OWN = {"json": "own.json", "html": "own.html", "csv": "own.csv", "save": "own.h5", "out": "own.safetensors"}
FOREIGN = {
    "labels.csv": "file,label\na.ply,rod\n",
    "package.json": '{"name": "focuskit", "format": "module"}',
    "index.html": "<!doctype html><title>Notes on focuskit</title>",
    "classes.txt": "rod\nslab\n",
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("prepared"), np.random.default_rng(0)
    for label, shape in ("rod", [1, 9, 1]), ("slab", [9, 1, 9]):
        for at in range(20):
            io.write(folder / f"parts/{label}/{at}.csv", random.random((64, 3)) * shape)
    (folder / "parts/up.txt").write_text("y")
    io.write(folder / "scan.csv", random.random((64, 3)))
    for name, text in FOREIGN.items():
        (folder / name).write_text(text)
    safetensors.torch.save_file({"weight": torch.ones(2)}, folder / "theirs.safetensors")
    torch.save({"weight": torch.ones(2)}, folder / "pytorch_model.bin")
    with h5py.File(folder / "shapes.h5", "w") as file:
        file["data"], file["label"] = random.random((3, 64, 3)), [0, 1, 0]
    focuskit.refocus_train("compact", folder / "parts", folder / "model.safetensors", epochs=1)
    (folder / "run.json").write_text(predict(folder / "scan.csv", folder / "model.safetensors").model_dump_json())
    return folder


@pytest.fixture
def here(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "here"))
    return Path.cwd()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def arguments(command, **changed):
    own = OWN | {"out": "own.xyz"} if command.startswith("clean") else OWN
    outputs = {option: own[option] for option in COMMANDS[command].split()} | changed
    return [*command.split(), *(word for option, path in outputs.items() for word in (f"--{option}", path))]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_replaces_a_file_of_another_kind(cli, here, command):
    Path("link.csv").symlink_to("scan.csv")
    Path("hard.csv").hardlink_to("scan.csv")
    before = contents(here)
    for option in COMMANDS[command].split():
        victims = [*FOREIGN, "scan.csv", "link.csv", "hard.csv", "theirs.safetensors", "pytorch_model.bin", "shapes.h5"]
        victims += ["parts/up.txt", "run.json" if command.startswith("report") else "classes.txt"]
        victims += [] if option == "out" else ["model.safetensors", "parts/rod/0.csv"]
        for victim in victims:
            ran = cli(*arguments(command, **{option: victim}))
            assert (ran.code, ran.err.count("\n")) == (1, 1) and victim.split("/")[-1] in ran.err.replace(
                "scan.csv", victim
            ), (option, victim, ran.err)
            assert contents(here) == before, (option, victim)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_replaces_its_own_output(cli, here, command):
    assert cli(*arguments(command)).code == 0
    first = {path: path.stat().st_ino for path in here.glob("own.*")}
    shutil.rmtree("suite", ignore_errors=True)
    for path in first:
        path.with_name(f"kept{path.suffix}").hardlink_to(path)
    assert cli(*arguments(command)).code == 0
    assert len(first) == len(COMMANDS[command].split()) and all(path.stat().st_ino != first[path] for path in first)


def test_an_input_of_the_outputs_own_kind_is_kept(cli, here, monkeypatch):
    assert cli("attack", *FEW.split(), "--attack", "none", "--save", "saved.h5").code == 0
    assert cli("predict", "scan.csv", "--csv", "rows.csv").code == 0
    shutil.copy("rows.csv", "parts/labels.csv")
    shutil.copy("run.json", "other.json")
    Path("link.h5").symlink_to("saved.h5")
    Path("empty.txt").touch()
    monkeypatch.setitem(installed()["pointcloud"].shipped, "mine", here / "model.safetensors")
    before = contents(here)
    for line in (
        "attack --model model.safetensors --data saved.h5 --attack none --save link.h5",
        "calibrate --model model.safetensors --data saved.h5 --out saved.h5",
        "calibrate --model mine --data demo --out model.safetensors",
        "refocus-train --data demo --init mine --out model.safetensors",
        "refocus-train --data demo --init model.safetensors --out model.safetensors",
        "analyze --data parts --csv parts/labels.csv",
        "predict scan.csv --model nets:make,weights=x.pth,classes=empty.txt --csv empty.txt",
        "predict scan.csv --json same --html ./same",
        "report --json other.json run.json",
    ):
        ran = cli(*line.split())
        assert "would overwrite" in ran.err and contents(here) == before, line


def test_calibrating_in_place_works(cli, here):
    line = "calibrate --data parts --model model.safetensors --out model.safetensors --influence feature-sum"
    assert cli(*line.split()).code == 0
    assert "feature-sum" in focuskit.open_model("model.safetensors").card.profiles


def test_the_api_is_guarded_too(here):
    result, before = focuskit.open_runs("run.json"), contents(here)
    for call in (
        lambda: result.write_csv("scan.csv"),
        lambda: result.report().write_html("index.html"),
        lambda: focuskit.calibrate("model.safetensors", "parts", "theirs.safetensors"),
        lambda: focuskit.refocus_train("compact", "parts", "parts/rod/0.csv", epochs=1),
        lambda: run_attack("model.safetensors", "parts", "none", save=Path("shapes.h5")),
        lambda: clean("scan.csv", "labels.csv"),
    ):
        with pytest.raises(FocuskitError, match="would overwrite"):
            call()
    assert contents(here) == before


def test_an_export_replaces_only_exports(here):
    from matplotlib.figure import Figure

    report = focuskit.analyze("model.safetensors", "parts", limit=2, corruptions=["scale"], policy="none").report()
    report = report.model_copy(update={"figures": report.figures[:1], "tables": report.tables[:1]})
    written = report.export("paper")
    report.tables[0].rows[0][-1] = 0.123
    assert report.export("paper") == written and len(written) == 5
    for path in written:
        ours = path.read_bytes()
        if path.suffix in (".svg", ".pdf"):
            Figure().savefig(path)
        else:
            path.write_bytes(b"file,label\na.ply,rod\n" if path.suffix == ".csv" else ours + b"My own remarks.\n")
        before = contents(here)
        with pytest.raises(FocuskitError, match=f"would overwrite .*{path.name}"):
            report.export("paper")
        assert contents(here) == before
        path.write_bytes(ours)
