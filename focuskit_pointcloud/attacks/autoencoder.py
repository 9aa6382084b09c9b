"""The autoencoder that AdvPC attacks through."""

import functools
from pathlib import Path

import torch
from torch import Tensor, nn

from focuskit.data.samples import Samples
from focuskit.modality.checkpoint import load_weights
from focuskit.network.weights import read_weights
from focuskit_pointcloud.attacks.learning import minimise
from focuskit_pointcloud.ops.dense import chamfer

SHIPPED = Path(__file__).with_name("autoencoder.safetensors")


class Autoencoder(nn.Module):
    """A PointNet encoder and a fully connected decoder: `(B, N, 3)` to `(B, 1024, 3)`."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 256))
        self.decoder = nn.Sequential(
            *(nn.BatchNorm1d(256), nn.Linear(256, 256), nn.ReLU()),
            *(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 3 * 1024)),
        )

    def forward(self, points: Tensor) -> Tensor:
        return self.decoder(self.encoder(points).max(dim=1).values).unflatten(1, (-1, 3))

    def fit(self, samples: Samples, steps: int) -> None:
        """Train on the Chamfer distance."""
        self.train()
        minimise(lambda x, _: 100 * chamfer(self(x), x).mean(), self.parameters(), samples, steps, 2e-3, 16)
        self.eval()


@functools.cache
def shipped_autoencoder(device: torch.device) -> Autoencoder:
    """Trained on ModelNet40's training split."""
    with torch.random.fork_rng([]):
        network = Autoencoder()
    load_weights(network, read_weights(SHIPPED), SHIPPED)
    return network.to(device).eval().requires_grad_(False)
