"""The public DGCNN, GDANet, RPC and PointNet checkpoints, by the names their authors gave the layers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from focuskit.network.weights import check_fit, prefixes, under
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.dgcnn import DGCNN
from focuskit_pointcloud.models.gdanet import GDANet
from focuskit_pointcloud.models.pointnet import PointNet, PointNetTNet
from focuskit_pointcloud.models.rpc import RPC


@dataclass(frozen=True)
class Layout:
    """How one public repository stores a network.

    Attributes:
        names: for each of our modules, its stored names, separated by spaces. A module that was
            registered twice is stored twice. The last entry is the layer that gives the logits.
        unused: stored modules that their forward pass never calls.
    """

    architecture: str
    build: type[PointClassifier]
    names: dict[str, str]
    options: dict[str, Any] = field(default_factory=dict)
    unused: tuple[str, ...] = ()

    def overlap(self, state: Mapping[str, Tensor]) -> float:
        """The share of modules that the layout and the file have in common."""
        known = {*" ".join(self.names.values()).split(), *self.unused}
        stored = {key.rpartition(".")[0] for key in state}
        return len(known & stored) / len(known | stored)


def _layer(ours: str, linear: str, norm: str) -> dict[str, str]:
    return {f"{ours}.linear": linear, f"{ours}.norm": norm}


def _numbered(layers: Mapping[str, int]) -> dict[str, str]:
    return {k: v for ours, n in layers.items() for k, v in _layer(ours, f"conv{n}.0", f"conv{n}.1 bn{n}").items()}


def _separate(layers: list[str], prefix: str = "") -> dict[str, str]:
    named = (_layer(ours, f"{prefix}conv{n}", f"{prefix}bn{n}") for n, ours in enumerate(layers, 1))
    return {key: value for layer in named for key, value in layer.items()}


def _head(*stored: str, ours: str = "head", prefix: str = "", at: tuple[int, ...] = (0, 1, 4, 5, 8)) -> dict[str, str]:
    return {f"{ours}.{place}": prefix + name for place, name in zip(at, stored, strict=False)}


def _disentangle(ours: str, n: int) -> dict[str, str]:
    names: dict[str, str] = {}
    for branch in ("sharp", "gentle"):
        stored = f"SGCAM_{n}{branch[0]}"
        names |= {f"{ours}.{branch}.{part}": f"{stored}.{part}" for part in ("theta", "phi", "g")}
        names |= _layer(f"{ours}.{branch}.out", f"{stored}.W.0", f"{stored}.W.1")
    return names


def _gdanet() -> dict[str, str]:
    names = _numbered({"embed": 4}) | _disentangle("disentangle.0", 1) | _disentangle("disentangle.1", 2)
    for at, n in enumerate((1, 2, 3)):
        names |= _numbered({f"local.{at}.first": n, f"local.{at}.second": 10 * n + 1, f"fuse.{at}": 10 * n + 2})
    return names


def _rpc() -> dict[str, str]:
    names = _numbered({"local.first": 1, "local.second": 11}) | _disentangle("disentangle", 1)
    for at in range(4):
        ours, stored = f"attention.{at}", f"pt_last.sa{at + 1}"
        names |= {f"{ours}.key": f"{stored}.q_conv {stored}.k_conv", f"{ours}.value": f"{stored}.v_conv"}
        names |= _layer(f"{ours}.out", f"{stored}.trans_conv", f"{stored}.after_norm")
    return names | _separate(["lift.0", "lift.1"], "pt_last.") | _layer("embed", "conv_fuse.0", "conv_fuse.1")


def _pointnet_tnet(**tnets: str) -> dict[str, str]:
    names = _separate(["lift", "embed.0", "embed.1"], "feat.")
    for ours, stored in tnets.items():
        names |= _separate([f"{ours}.embed.{at}" for at in range(3)], stored)
        names |= _head("fc1", "bn4", "fc2", "bn5", "fc3", ours=f"{ours}.head", prefix=stored)
    return names | _head("fc1", "bn1", "fc2", "bn2", "fc3", at=(0, 1, 3, 5, 7))


_HEAD = _head("linear1", "bn6", "linear2", "bn7", "linear3")
LAYOUTS = (
    Layout("dgcnn", DGCNN, _numbered({f"edges.{at}": at + 1 for at in range(4)} | {"embed": 5}) | _HEAD),
    Layout("gdanet", GDANet, _gdanet() | _HEAD),
    Layout("rpc", RPC, _rpc() | _HEAD, unused=("bn12",)),
    Layout("pointnet", PointNet, _separate([f"embed.{at}" for at in range(5)]) | _head("linear1", "bn6", "linear2")),
    Layout("pointnet-tnet", PointNetTNet, _pointnet_tnet(align_points="feat.stn.", align_features="feat.fstn.")),
    Layout("pointnet-tnet", PointNetTNet, _pointnet_tnet(align_points="feat.stn."), {"feature_transform": False}),
)


def convert(state: Mapping[str, Tensor]) -> tuple[str, dict[str, Any], dict[str, Tensor]]:
    """The architecture that stored weights belong to, its options, and the weights under our names."""
    # A trainer's prefix, such as `model.`, begins most keys.
    states = [under(state, prefix) for prefix in prefixes(state)]
    pairs = [(layout, each) for each in states if 2 * len(each) >= len(state) for layout in LAYOUTS]
    layout, state = max(pairs, key=lambda pair: pair[0].overlap(pair[1]))
    if layout.overlap(state) < 0.3:
        raise FocuskitError(
            f"its keys ({', '.join(list(state)[:3])}, ...) are not those of DGCNN, GDANet, RPC or PointNet; "
            "for another network pass --model package.module:factory,weights=FILE"
        )
    last = state.get(f"{list(layout.names.values())[-1]}.weight", torch.empty(40, 1))
    options = {"num_classes": len(last) if last.ndim == 2 else 40, **layout.options}
    with torch.device("meta"):
        wanted = layout.build(**options).state_dict()
    found = {key: _squeezed(value) for key, value in state.items() if key.rpartition(".")[0] not in layout.unused}
    expected: dict[str, Tensor] = {}
    weights: dict[str, Tensor] = {}
    for key, like in wanted.items():
        module, _, leaf = key.rpartition(".")
        names = [f"{name}.{leaf}" for name in layout.names[module].split()]
        copies = [name for name in names if name in found]
        if leaf == "num_batches_tracked" and not copies:  # torch before 0.4.1 has no counter
            weights[key] = torch.tensor(0)
            continue
        expected |= dict.fromkeys(copies or names[:1], like)
        for name in copies:
            if not torch.equal(weights.setdefault(key, found[name]), found[name]):
                raise FocuskitError(f"{copies[0]} and {name} differ, but are one layer in {layout.architecture}")
    check_fit(found, expected, f"it does not fit {layout.architecture}")
    return layout.architecture, options, weights


def _squeezed(weight: Tensor) -> Tensor:
    """A 1x1 convolution's weight as a matrix."""
    return weight.flatten(1) if weight.ndim > 2 and set(weight.shape[2:]) == {1} else weight
