"""A small network that tells, from a cloud's shape alone, along which axis it stands."""

import functools
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from focuskit_pointcloud.ops import pack, surface

AXES = ("x", "y", "z", "-x", "-y", "-z")
WEIGHTS = Path(__file__).with_name("standing.safetensors")
FEATURES = 374
_LEVELS = torch.tensor([0, 0.03, 0.1, 0.22, 0.36, 0.5, 0.64, 0.78, 0.9, 0.97, 1])  # finer at the foot and the top
_ACROSS = torch.linspace(0, 1, 4)
_STEPS = 5  # from each point to its nearest neighbours
_SLOPES = torch.tensor([0.03, 0.1, 0.3])  # the sines below which a step counts as level
_STRAYS = 0.01  # the share of points at each end of an axis that does not count towards its extent


def standing_network() -> nn.Module:
    """Descriptions `(..., FEATURES)` to the log-odds `(..., 1)` that the cloud stands that way."""
    return nn.Sequential(
        *(nn.Linear(FEATURES, 256), nn.GELU(), nn.Dropout(0.2)),
        *(nn.Linear(256, 96), nn.GELU()),
        nn.Linear(96, 1),
    )


@functools.cache
def _shipped() -> nn.Module:
    """The network that `benchmarks/train/standing.py` trained."""
    with torch.device("meta"):
        network = standing_network()
    network.load_state_dict({name: weight.float() for name, weight in load_file(WEIGHTS).items()}, assign=True)
    return network.eval().requires_grad_(False)


def standing(cloud: Tensor) -> Tensor:
    """The log-probability `(6,)` that each of `AXES` points up in a cloud `(N, 3)` in the unit ball."""
    return _shipped()(describe(cloud[None]))[0, :, 0].log_softmax(dim=0)


def describe(clouds: Tensor) -> Tensor:
    """Clouds `(B, N, 3)` as seen with each of `AXES` up, `(B, 6, FEATURES)`. The heading makes no difference."""
    points, packing = pack(clouds)
    local = surface(points, packing)
    thin = packing.unpack(local.thin.flatten(1)).unflatten(2, (3, 3))
    steps = nn.functional.normalize(points[local.nearest[:, 1 : 1 + _STEPS]] - points[:, None], dim=2)
    steps = packing.unpack(steps.flatten(1)).unflatten(2, (_STEPS, 3))
    centred = clouds - clouds.mean(dim=1, keepdim=True)
    frames = _frames(centred)
    turned = torch.einsum("bni,baij->banj", centred, frames).flatten(0, 1)
    both = torch.einsum("baik,bajl->baijkl", frames, frames).flatten(4).flatten(2, 3)
    normals = (thin.flatten(2)[:, None] @ both).flatten(0, 1)
    lines = _scan_lines(torch.einsum("bnsi,baij->bajsn", steps, frames).flatten(0, 1))
    return torch.cat([_profile(turned, normals), lines], dim=1).unflatten(0, (len(clouds), len(AXES)))


def _frames(centred: Tensor) -> Tensor:
    """For each axis, a frame `(B, 6, 3, 3)` whose columns point up, across the cloud and along it.

    The two level columns point to where the cloud has its longer tail.
    """
    identity = torch.eye(3)
    level = torch.stack([identity.roll(-1, dims=1), identity.roll(-2, dims=1)], dim=2).transpose(0, 1)
    flat = torch.einsum("bni,aij->banj", centred, level)
    principal = torch.linalg.eigh(flat.mT @ flat).eigenvectors
    tails = torch.where((flat @ principal).pow(3).sum(dim=2, keepdim=True) < 0, -1.0, 1.0)
    level = (level @ (principal * tails)).repeat(1, 2, 1, 1)
    up = torch.cat([identity, -identity]).expand(len(centred), -1, -1)
    return torch.cat([up[..., None], level], dim=3)


def _profile(points: Tensor, normals: Tensor) -> Tensor:
    """What lies at each height, of points `(B, N, 3)` as up, across and along, with `thin` matrices `(B, N, 9)`."""
    count, ordered = points.shape[1], points.mT.sort().values
    strays = int(_STRAYS * count)
    low, high = ordered[:, None, :, strays], ordered[:, None, :, count - 1 - strays]
    extent = (high - low).clamp(min=1e-3)
    places = ((points - low) / extent).clamp(0, 1)
    levels = _hats(places[..., 0], _LEVELS).mT / count
    cells = (_hats(places[..., 1], _ACROSS)[..., None] * _hats(places[..., 2], _ACROSS)[..., None, :]).flatten(2)
    grid = (levels @ cells).unflatten(2, (4, 4))
    mirrored = [(grid - grid.flip(axis)).abs().sum(dim=(1, 2, 3)) for axis in (1, 2, 3)]

    offsets = 2 * places[..., 1:] - 1
    radius = offsets.norm(dim=2, keepdim=True)
    flare = (normals[..., 1:3] * offsets).sum(dim=2, keepdim=True) / radius.clamp(min=0.1)
    facing = [normals[..., :3], normals[..., 4::4], normals.norm(dim=2, keepdim=True), 2 * flare]
    traits = torch.cat([offsets, offsets.abs(), radius, radius.square(), *facing, normals[..., :1].square()], dim=2)
    shares = levels.sum(dim=2, keepdim=True)
    by_level = torch.cat([2 * shares.sqrt(), levels @ traits / (shares + 0.5 / count)], dim=2)

    spread = points.std(dim=1, correction=0).clamp(min=1e-3)
    lean = (points[..., :1] * points[..., 1:]).mean(dim=1) / (spread[:, :1] * spread[:, 1:])
    sizes = (extent[:, 0] / extent.amax(dim=2)).log()
    whole = [sizes, 2 * lean.abs(), torch.stack(mirrored, dim=1), 4 * normals[..., 1:3].mean(dim=1).abs()]
    return torch.cat([4 * grid.flatten(1).sqrt(), by_level.flatten(1), *whole], dim=1)


def _scan_lines(steps: Tensor) -> Tensor:
    """How the unit steps `(B, 3, _STEPS, N)` to each point's neighbours lie. Those of a lidar's rings are level."""
    squares = steps.square()
    shares = torch.stack([(1 + squares / slope**2).reciprocal().mean(dim=3) for slope in _SLOPES], dim=1)
    nearest = steps[:, :, 0]
    moments = (nearest @ nearest.mT / nearest.shape[2]).flatten(1)[:, [0, 1, 2, 4, 8]]
    return 4 * torch.cat([shares[..., 0].flatten(1), shares.mean(dim=3).flatten(1), moments], dim=1)


def _hats(values: Tensor, knots: Tensor) -> Tensor:
    """Each value shared between the two knots beside it, `(..., knots)`."""
    above = ((values[..., None] - knots[:-1]) / knots.diff()).clamp(0, 1)
    return -nn.functional.pad(nn.functional.pad(above, (1, 0), value=1.0), (0, 1)).diff(dim=-1)
