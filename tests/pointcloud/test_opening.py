import json
import sys

import pytest
import torch

from focuskit import FocuskitError, analyze, calibrate, open_data, open_model
from focuskit.data.batch import usable
from focuskit_pointcloud import load_model
from focuskit_pointcloud.models import RPC, GDANet
from focuskit_pointcloud.models.foreign import LAYOUTS

NETS = '''
import torch
from torch import nn

class Squeezing(nn.Module):
    """Takes (B, 3, N), needs 200 points and breaks on a batch of one."""
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.out = nn.Conv1d(3, 24, 1), nn.BatchNorm1d(24), nn.Linear(24, 10)
    def forward(self, x):
        x = self.conv(x)
        return self.out(self.norm(x.topk(200).values[..., :1].squeeze())), x

class Rows(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.out = nn.Linear(3, 24), nn.Linear(24, 10)
    def forward(self, x):
        return self.out(self.conv(x).amax(1))

class Either(Rows):
    def forward(self, x):
        return super().forward(x if x.shape[2] == 3 else x.mT)

def number():
    return 3
'''


@pytest.fixture
def nets(tmp_path, monkeypatch):
    (tmp_path / "my_nets.py").write_text(NETS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("my_nets", None)


@pytest.fixture
def public(tmp_path):
    """A GDANet of ten classes and its file, under its authors' names."""
    model, names = GDANet(10).eval(), next(layout.names for layout in LAYOUTS if layout.build is GDANet)
    state = {}
    for key, value in model.state_dict().items():
        module, _, leaf = key.rpartition(".")
        state |= {f"module.{name}.{leaf}": value for name in names[module].split()}
    torch.save({"epoch": 3, "model_state": state}, tmp_path / "a,b.t7")
    return model, tmp_path / "a,b.t7"


@torch.no_grad()
def test_a_public_file_keeps_its_settings_and_profile_through_calibrate(public, tmp_path):
    model, path = public
    points = torch.randn(1, 200, 3)
    torch.testing.assert_close(load_model(path)(points), model(points))
    calibrate(f"{path},components=16", "demo", tmp_path / "own.safetensors", limit=2)
    opened = open_model(tmp_path / "own.safetensors")
    assert opened.card.classes == list(open_data("demo", opened.modality).classes)
    assert opened.card.influence in opened.card.profiles
    assert torch.equal(opened.network.module(points), load_model(f"{path},components=16")(points))
    assert not torch.allclose(opened.network.module(points), model(points))


def test_class_names_from_a_file(public, tmp_path):
    (tmp_path / "names.txt").write_text("\r\n".join("abcdefghij") + "\r\n", "utf-8-sig")
    model = open_model(f"{public[1]},classes={tmp_path / 'names.txt'}")
    assert model.card.classes == list("abcdefghij")
    with pytest.raises(FocuskitError, match="does not know these classes"):
        analyze(model, "demo", limit=1)


@pytest.mark.parametrize(("setting", "cause"), [("m=3", "components, k"), ("k=0", "whole number")])
def test_bad_settings(public, setting, cause):
    with pytest.raises(FocuskitError, match=cause):
        open_model(f"{public[1]},{setting}")


@pytest.mark.parametrize(("factory", "least"), [("Squeezing", 200), ("Rows", 1), ("Either,input=bn3", 1)])
def test_an_unseen_network_is_analysed_and_calibrated_on_the_training_split(nets, cli, tmp_path, factory, least):
    assert open_model(f"my_nets:{factory}").network.min_elements == least
    run = cli(
        *("analyze", "--model", f"my_nets:{factory}", "--layer", "conv", "--data", "demo"),
        *("--limit", 3, "--corruption", "add_global", "--policy", "adaptive", "--json", "out.json"),
    )
    assert run.code == 0, run.err
    result = json.loads((tmp_path / "out.json").read_text())
    assert least <= min(result["sets"][-1]["kept"]) < min(result["sets"][-1]["size"])
    assert result["profile"]["sizes"][-1]["count"] >= 64  # more clouds than were judged


def test_weights_and_profile_of_an_unseen_network_come_back(nets, tmp_path):
    first, points = open_model("my_nets:Squeezing", layer="conv"), torch.rand(2, 300, 3)
    torch.save(first.network.module.state_dict(), "w.pth")
    assert torch.equal(
        open_model("my_nets:Squeezing,weights=w.pth").network.as_module()(points), first.network.module(points.mT)[0]
    )
    calibrate(first, "demo", "own.safetensors", limit=4)
    again = open_model("my_nets:Squeezing,weights=own.safetensors")
    result = again.refocuser()(points)
    assert result.p_value is not None and again.network.layer_name == "conv"
    assert torch.equal(result.plain_logits, first.refocuser()(points).plain_logits)
    assert not open_model("my_nets:Squeezing,weights=own.safetensors", layer="norm").card.profiles
    with pytest.raises(FocuskitError, match="never runs code"):
        open_model("own.safetensors")
    with pytest.raises(FocuskitError, match=r"unexpected: norm\.weight"):
        open_model("my_nets:Rows,weights=w.pth")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("my_nets:Either", "input=b3n"),
        ("my_nets:Rows,input=b3n", "does not run"),
        ("my_nets:number", "gave int"),
        ("my_nets:absent", "AttributeError"),
        ("my_nets:Rows,weights=absent.pth", "cannot be read"),
        ("absent_package:make", "no model"),
    ],
)
def test_faulty_factories(nets, name, cause):
    with pytest.raises(FocuskitError, match=cause):
        open_model(name)


@torch.no_grad()
def test_forks_that_store_the_same_keys_open_as_their_own_code_computes(tmp_path):
    model, names = RPC(10).eval(), next(layout.names for layout in LAYOUTS if layout.build is RPC)
    state = {}
    for key, value in model.state_dict().items():
        module, _, leaf = key.rpartition(".")
        state |= {f"model.{name}.{leaf}": value for name in names[module].split()}
    for name in ("RPC.t7", "rpc_importance_256_1024_wm.t7", "rpc_curves.t7"):
        torch.save({"model_state": state}, tmp_path / name)
    points = torch.randn(1, 640, 3)
    assert torch.equal(load_model(tmp_path / "RPC.t7")(points), model(points))
    assert open_model(tmp_path / "rpc_curves.t7").card.arguments == {"components": 128}
    opened = open_model(tmp_path / "rpc_importance_256_1024_wm.t7")
    assert opened.name.endswith(",code=refocusing")
    opened.save(tmp_path / "own.safetensors")
    logits, kept = load_model(tmp_path / "own.safetensors").logits_and_kept(points)
    assert kept.sum() == 600 and torch.equal(logits, load_model(f"{tmp_path / 'RPC.t7'},code=refocusing")(points))


def test_a_device_without_float64_is_refused():
    with pytest.raises(FocuskitError, match="float64"):
        usable(torch.device("mps"))
