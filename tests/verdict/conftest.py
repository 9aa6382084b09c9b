import pytest
import torch
from torch import nn

import focuskit


class Stranger(nn.Module):
    """A module that knows nothing of focuskit."""

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(5, 16), nn.ReLU())
        self.second = nn.Sequential(nn.Linear(16, 32), nn.ReLU())
        self.head = nn.Linear(32, 4)

    def forward(self, x):
        return self.head(self.second(self.first(x)).amax(dim=1))


@pytest.fixture(scope="session")
def rings():
    """Makes sets of elements `(count, size, 5)` that lie near a curve."""

    def make(count, size=24, seed=0):
        generator = torch.Generator().manual_seed(seed)
        angle = 6.283 * torch.rand(count, size, 1, generator=generator)
        curve = torch.cat([angle.sin(), angle.cos(), (2 * angle).sin(), (2 * angle).cos(), angle.sin().abs()], dim=2)
        return curve + 0.05 * torch.randn(count, size, 5, generator=generator)

    return make


@pytest.fixture(scope="session")
def stranger():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return Stranger()


@pytest.fixture(scope="session")
def calibrated(stranger, rings):
    return focuskit.Refocuser(stranger, policy="none").calibrate(rings(400), (1.0, 0.5))
