"""A small graph network that scores each point by its local geometry."""

import functools
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from focuskit_pointcloud.ops import Packing, edge_max, neighbour_sum
from focuskit_pointcloud.outliers.descriptors import FEATURES, LINKS

WEIGHTS = Path(__file__).with_name("scorer.safetensors")
_WIDTH = 48
_ROUNDS = 4
HOPS = _ROUNDS + 1  # the features themselves look one step away


class Scorer(nn.Module):
    """Features `(P, FEATURES)` and links `(P, LINKS)` to the log-odds `(P,)` that each point is an outlier."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.ModuleList([nn.Linear(FEATURES, 2 * _WIDTH), nn.Linear(2 * _WIDTH, _WIDTH)])
        self.edges = nn.ModuleList(nn.Linear(_WIDTH, _WIDTH + 16) for _ in range(_ROUNDS))
        self.mixes = nn.ModuleList(nn.Linear(2 * _WIDTH + 32, _WIDTH) for _ in range(_ROUNDS))
        self.head = nn.Linear(_WIDTH, 1)

    def forward(self, features: Tensor, links: Tensor) -> Tensor:
        packing = Packing(np.array([len(links)]), torch.arange(len(links)), len(links))
        x = features
        for layer in self.embed:
            x = leaky_relu_(layer(x), 0.1)
        for edges, mix in zip(self.edges, self.mixes, strict=True):
            strongest = edge_max(edges(x), links, packing).relu()
            seen = torch.cat([x, strongest, neighbour_sum(x, links, packing) / LINKS], dim=1)
            x = x + leaky_relu_(mix(seen), 0.1)
        return self.head(x)[:, 0]


@functools.cache
def shipped() -> Scorer:
    """The scorer that `benchmarks/train/outliers.py` trained."""
    scorer = Scorer()
    scorer.load_state_dict(load_file(WEIGHTS))
    return scorer.eval().requires_grad_(False)
