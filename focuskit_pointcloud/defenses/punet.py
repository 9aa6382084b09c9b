"""PU-Net (Yu et al., 2018): four points out for each point in."""

import re
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from focuskit.data.batch import cache_sized
from focuskit.data.samples import Samples
from focuskit.modality.checkpoint import load_weights
from focuskit.network.weights import read_weights
from focuskit_pointcloud.attacks.learning import minimise
from focuskit_pointcloud.models.layers import PointLinear
from focuskit_pointcloud.ops.dense import chamfer, take
from focuskit_pointcloud.ops.sampling import farthest, resample

SHIPPED = Path(__file__).with_name("punet.safetensors")
RATIO = 4
_RADII = (0.05, 0.1, 0.2, 0.3)
_PUBLISHED_NAMES = {"SA_modules": "levels", "FP_Modules": "spread", "FC_Modules": "branches"}


class _Layers(nn.ModuleList):
    def __init__(self, *widths: int) -> None:
        super().__init__(PointLinear(*pair) for pair in pairwise(widths))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x).relu_()
        return x


class PUNet(nn.Module):
    """`(B, N, 3)` to `(B, 4N, 3)`, for about 1,024 points in the unit ball.

    Args:
        published: the network of the public DUP-Net checkpoint, which emits coordinates and joins
            its first level's features to the points in farthest-point order, not their own. Ours
            is half as wide, groups 16 points instead of 32, keeps the order and emits offsets.
    """

    def __init__(self, published: bool = False) -> None:
        super().__init__()
        self.published, self.group = published, 32 if published else 16
        w = 64 if published else 32
        widths = [w, 2 * w, 4 * w, 8 * w]
        self.levels = nn.ModuleList(_Layers(3 + a, b // 2, b // 2, b) for a, b in pairwise([0, *widths]))
        self.spread = nn.ModuleList(_Layers(width, w) for width in widths[1:])
        self.branches = nn.ModuleList(_Layers(3 + 4 * w, 4 * w, 2 * w) for _ in range(RATIO))
        self.head = nn.Sequential(PointLinear(2 * w, w), nn.ReLU(), nn.Linear(w, 3))
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer is not self.head[2]:
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, points: Tensor) -> Tensor:
        return torch.cat([self._upsample(points[part]) for part in cache_sized(points)])

    def fit(self, samples: Samples, steps: int) -> None:
        """Learn to restore a cloud from a noisy quarter of it, on the Chamfer distance.

        At half its size, a quarter of a cloud is as dense as the whole clouds seen later.
        """

        def loss(points: Tensor, _: Tensor) -> Tensor:
            sparse = resample(points / 2, points.shape[1] // RATIO)
            noise = 0.015 * torch.rand_like(sparse[:, :1, :1]) * torch.randn_like(sparse)
            return 1000 * chamfer(self(sparse + noise), points / 2).mean()

        minimise(loss, self.parameters(), samples, steps, 2e-3, 8)

    def _upsample(self, points: Tensor) -> Tensor:
        size = points.shape[1]
        # Each level's centres lead the farthest-point order, so one sampling serves them all.
        ordered = take(points, farthest(points, size if self.published else max(1, size // 2)))
        held, features, columns = points, points[..., :0], [points]
        for depth, (level, radius) in enumerate(zip(self.levels, _RADII, strict=True)):
            centres = ordered[:, : max(1, size >> depth)] if depth or self.published else points
            index = _within(centres, held, radius, self.group)
            offsets = (take(held, index) - centres[:, :, None]) / (1 if self.published else radius)
            grouped = torch.cat([offsets, take(features, index)], dim=3) if depth else offsets
            held, features = centres, level(grouped).amax(dim=2)
            columns.append(self.spread[depth - 1](_interpolate(points, held, features)) if depth else features)
        joined = torch.cat(columns, dim=2)
        out = self.head(torch.cat([branch(joined) for branch in self.branches], dim=1))
        return out if self.published else points.repeat(1, RATIO, 1) + 0.02 * out


def load_punet(path: Path | None = None) -> PUNet:
    """The shipped network, or the one in a file: ours, or the public `pu-in_1024-up_4.pth`."""
    path = path or SHIPPED
    weights = read_weights(path)
    published = any(name.startswith("SA_modules") for name in weights)
    if published:
        weights = {_own_name(name): value.flatten(1) if value.ndim > 1 else value for name, value in weights.items()}
    network = PUNet(published)
    load_weights(network, weights, path)
    return network.eval().requires_grad_(False)


def _own_name(name: str) -> str:
    found = re.fullmatch(r"(\w+)\.(\d).*layer(\d)\.conv\.(\w+)", name)
    if not found:
        return name
    group, place, layer, kind = found.groups()
    if group == "pcd_layer":
        return f"head.{2 * int(place)}.{kind}"
    return f"{_PUBLISHED_NAMES.get(group, group)}.{place}.{layer}.{kind}"


@torch.no_grad()
def _squared_distances(first: Tensor, second: Tensor) -> Tensor:
    squares = first.square().sum(dim=2)[..., None] + second.square().sum(dim=2)[:, None]
    return squares.baddbmm_(first, second.mT, alpha=-2)


def _within(centres: Tensor, points: Tensor, radius: float, count: int) -> Tensor:
    """The `count` lowest indices within the radius of each centre; a short group repeats its first."""
    seen = (_squared_distances(centres, points) <= radius**2).cumsum(dim=2, dtype=torch.int32)
    wanted = torch.arange(1, count + 1, dtype=torch.int32, device=points.device).repeat(*centres.shape[:2], 1)
    index = torch.searchsorted(seen, wanted)
    return torch.where(index < points.shape[1], index, index[..., :1]).clamp(max=points.shape[1] - 1)


def _interpolate(points: Tensor, centres: Tensor, features: Tensor) -> Tensor:
    """The features of the three nearest centres, weighted by inverse squared distance."""
    distances, picks = _squared_distances(points, centres), []
    for _ in range(min(3, centres.shape[1])):
        picks.append(distances.min(dim=2, keepdim=True).indices)
        distances.scatter_(2, picks[-1], torch.inf)
    index = torch.cat(picks, dim=2)
    weights = 1 / ((take(centres, index) - points[:, :, None]).detach().square().sum(dim=3, keepdim=True) + 1e-8)
    return (take(features, index) * (weights / weights.sum(dim=2, keepdim=True))).sum(dim=2)
