import h5py
import numpy as np
import pytest
import torch

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import load_model
from focuskit_pointcloud.models.foreign import LAYOUTS, convert


class Stored(dict):
    """A state dict written from the public model definitions, independently of the key tables."""

    def conv(self, name, inputs, outputs, axes=1, bias=True):
        self[f"{name}.weight"] = torch.randn(outputs, inputs, *[1] * axes) / inputs**0.5
        if bias:
            self[f"{name}.bias"] = torch.randn(outputs)

    def norm(self, names, width):
        state = {key: value + torch.rand(width) for key, value in torch.nn.BatchNorm1d(width).state_dict().items()}
        state["num_batches_tracked"] = torch.tensor(3)
        self.update({f"{name}.{key}": value for name in names.split() for key, value in state.items()})

    def head(self, inputs):
        self.conv("linear1", inputs, 512, 0, bias=False), self.norm("bn6", 512)
        self.conv("linear2", 512, 256, 0), self.norm("bn7", 256), self.conv("linear3", 256, 15, 0)


def dgcnn():
    state = Stored()
    for n, (inputs, outputs) in enumerate([(6, 64), (128, 64), (128, 128), (256, 256), (512, 1024)], 1):
        state.conv(f"conv{n}.0", inputs, outputs, 2 if n < 5 else 1, False), state.norm(f"bn{n} conv{n}.1", outputs)
    state.head(2048)
    return state


def rpc():
    state = Stored()
    state.conv("conv1.0", 6, 64, 2), state.norm("bn1 conv1.1", 64), state.norm("bn12", 256)
    state.conv("conv11.0", 64, 128, 2), state.norm("bn11 conv11.1", 128)
    for block in ("SGCAM_1s", "SGCAM_1g"):
        for part in ("g", "theta", "phi"):
            state.conv(f"{block}.{part}", 128, 64)
        state.conv(f"{block}.W.0", 64, 128), state.norm(f"{block}.W.1", 128)
    for n in (1, 2):
        state.conv(f"pt_last.conv{n}", 256, 256, bias=False), state.norm(f"pt_last.bn{n}", 256)
    for block in (f"pt_last.sa{n}" for n in (1, 2, 3, 4)):
        state.conv(f"{block}.q_conv", 256, 64, bias=False), state.conv(f"{block}.v_conv", 256, 256)
        state[f"{block}.k_conv.weight"] = state[f"{block}.q_conv.weight"]
        state.conv(f"{block}.trans_conv", 256, 256), state.norm(f"{block}.after_norm", 256)
    state.conv("conv_fuse.0", 1280, 1024, bias=False), state.norm("conv_fuse.1", 1024), state.head(1024)
    return state


def pointnet():
    state = Stored()
    for n, (inputs, outputs) in enumerate([(3, 64), (64, 64), (64, 64), (64, 128), (128, 1024)], 1):
        state.conv(f"conv{n}", inputs, outputs, bias=False), state.norm(f"bn{n}", outputs)
    state.conv("linear1", 1024, 512, 0, bias=False), state.norm("bn6", 512), state.conv("linear2", 512, 15, 0)
    return state


def pointnet_tnet(tnets=(("feat.stn.", 3), ("feat.fstn.", 64))):
    state = Stored()
    for prefix, width in [("feat.", 3), *tnets]:
        for n, (inputs, outputs) in enumerate([(width, 64), (64, 128), (128, 1024)], 1):
            state.conv(f"{prefix}conv{n}", inputs, outputs), state.norm(f"{prefix}bn{n}", outputs)
    for prefix, n, outputs in [("", 1, 15), *((prefix, 4, width**2) for prefix, width in tnets)]:
        state.conv(f"{prefix}fc1", 1024, 512, 0), state.norm(f"{prefix}bn{n}", 512)
        state.conv(f"{prefix}fc2", 512, 256, 0), state.norm(f"{prefix}bn{n + 1}", 256)
        state.conv(f"{prefix}fc3", 256, outputs, 0)
    return state


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("dgcnn", dgcnn),
        ("rpc", rpc),
        ("pointnet", pointnet),
        ("pointnet-tnet", pointnet_tnet),
        ("pointnet-tnet", lambda: pointnet_tnet([("feat.stn.", 3)])),
    ],
)
def test_recognises_each_public_layout_and_uses_every_tensor(name, write):
    state = write()
    architecture, options, weights = convert(state)
    assert (architecture, options["num_classes"]) == (name, 15)
    next(layout.build for layout in LAYOUTS if layout.architecture == name)(**options).load_state_dict(weights)
    stored = {value.data_ptr() for key, value in state.items() if not key.startswith("bn12")}
    assert {value.data_ptr() for value in weights.values()} == stored


def test_counters_and_second_copies_may_be_absent():
    state = dgcnn()
    lean = {key: value for key, value in state.items() if "tracked" not in key and not key.startswith("conv1.1")}
    assert torch.equal(convert(lean)[2]["edges.0.norm.bias"], state["bn1.bias"])


def test_a_misfit_names_the_stored_keys():
    state = dgcnn() | {"conv2.0.weight": torch.zeros(64, 7, 1, 1), "extra.weight": torch.zeros(1)}
    del state["linear2.bias"]
    with pytest.raises(
        FocuskitError, match=r"dgcnn \(missing: linear2.bias; unexpected: extra.weight; .*conv2.0.weight"
    ):
        convert(state)
    with pytest.raises(FocuskitError, match=r"bn1\.bias differ"):
        convert(dgcnn() | {"bn1.bias": torch.zeros(64)})
    with pytest.raises(FocuskitError, match="not those of DGCNN"):
        convert(torch.nn.Linear(2, 2).state_dict())


def test_the_public_gdanet_gives_its_authors_logits(test_data):
    model = load_model(test_data / "checkpoints/GDANet_ModelNet40_93.4.t7")
    with h5py.File(test_data / "modelnet40/ply_data_test0.h5") as file, torch.no_grad():
        logits = model(torch.from_numpy(file["data"][:32]).float()).numpy()
    expected = np.load(test_data / "checkpoints/gdanet_expected.npz")["logits"]
    assert (logits.argmax(1) == expected.argmax(1)).all()
    assert np.median(abs(logits - expected).max(1)) < 1e-4
