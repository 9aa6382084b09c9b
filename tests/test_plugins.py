"""What the core offers plugins, and what it says when one is missing."""

import subprocess
import sys
from importlib.metadata import distribution

import pytest
import torch
from torch import nn

from focuskit import Refocuser, Verdict
from focuskit.listed import Listed, labelled_files
from focuskit.refocus.presets import Trim
from focuskit.support import hints


@pytest.mark.parametrize(
    ("arguments", "plugin"),
    [
        (["analyze", "--model", "vit", "--data", "demo"], "image"),
        (["analyze", "--data", "demo", "--influence", "rollout"], "image"),
        (["refocus-train", "--arch", "distilbert", "--data", "demo", "--out", "x.safetensors"], "text"),
        (["predict", "clip.WAV"], "audio"),
    ],
)
def test_a_missing_plugin_gives_its_install_command(arguments, plugin, cli, monkeypatch, tmp_path):
    from focuskit.modality import base as modality
    from focuskit.support import registry

    for module in (modality, registry):
        monkeypatch.setattr(module, "entry_points", distribution("focuskit").entry_points.select)
    monkeypatch.setattr(hints, "distributions", lambda name: [])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.WAV").write_bytes(b"RIFF")
    modality.installed.cache_clear()
    ran = cli(*arguments)
    modality.installed.cache_clear()
    assert ran.code == 1
    assert f"pip install focuskit-{plugin}" in ran.err


def test_finding_the_modalities_imports_none_of_their_libraries():
    program = "import sys, focuskit.modality as m; m.installed(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "focuskit_pointcloud" in loaded
    assert not {"transformers", "tokenizers", "huggingface_hub", "soundfile"} & set(loaded)


class Bag(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(20, 8), nn.Linear(8, 3)

    def forward(self, ids):
        return self.head(self.words(ids).sum(dim=1))


@pytest.mark.parametrize("name", ["input-x-gradient", "integrated-gradients"])
def test_gradients_at_the_embedding_match_the_closed_form(name):
    bag, ids, mask = Bag(), torch.randint(20, (4, 9)), torch.rand(4, 9) < 0.7
    result = Refocuser(bag, influence=name, embedding="words")(ids, mask)
    expected = (bag.words(ids) * bag.head.weight[result.plain_logits.argmax(dim=1), None]).abs().sum(dim=2) * mask
    torch.testing.assert_close(result.influence, expected)
    torch.testing.assert_close(Refocuser(bag, influence=name)(ids, mask).influence, expected)  # the layer is found


def test_trim_touches_only_over_focused_samples():
    bag, ids = Bag(), torch.randint(1, 20, (200, 10))
    bag.words.weight.data[0] *= 50
    refocuser = Refocuser(bag, "words", influence="feature-sum", policy=Trim(3))
    assert refocuser(ids).kept.all()
    refocuser.calibrate(ids, shares=[1])
    ids[0, 4] = 0
    result = refocuser(ids)
    over = result.verdict == Verdict.OVER
    assert over[0] and not result.kept[0, 4]
    assert result.kept[0].sum() >= 7 and not torch.equal(result.logits[0], result.plain_logits[0])
    assert result.kept[~over].all() and torch.equal(result.logits[~over], result.plain_logits[~over])


class Numbers(Listed):
    def encode(self, item):
        return torch.full((1 + item, 1), float(item))


@pytest.mark.parametrize(
    ("labels", "known", "classes"),
    [
        (["0", "1"], ["NEG", "POS"], ["NEG", "POS"]),
        (["pos", "Neg"], ["NEG", "POS"], ["POS", "NEG"]),
        (["0", "1"], ["1", "2"], ["0", "1"]),
        (["b", "a"], [], ["b", "a"]),
    ],
)
def test_labels_stand_for_the_models_classes(labels, known, classes):
    data = Numbers("numbers", [], list(enumerate(labels)), known)
    assert [data.classes[label] for label in data.split("test").labels] == classes


def test_one_list_is_split_in_disjoint_halves():
    data = Numbers("numbers", [(number, "a") for number in range(10)], None)
    train, test = (data.split(name).elements[:, 0, 0].tolist() for name in ("train", "test"))
    assert len(test) == 5 and sorted(train + test) == list(range(10))


def test_folder_layouts(tmp_path):
    for name in ("train/cat/1.X", "train/cat/._1.x", "train/dog/2.x", "train/dog/notes.txt", "val/3.x"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "val/labels.csv").write_bytes("\ufefffile,label\r\n3.x, cat\r\n".encode())
    train, test = labelled_files(tmp_path, [".x"])
    assert [(path.name, label) for path, label in train + test] == [("1.X", "cat"), ("2.x", "dog"), ("3.x", "cat")]
    assert labelled_files(tmp_path, [".y"]) is None
