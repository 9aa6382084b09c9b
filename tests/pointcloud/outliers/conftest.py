import numpy as np
import pytest

from benchmarks.train import snow_sweeps


@pytest.fixture(scope="session")
def torus():
    def sample(count):
        u, v = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, count))
        ring = 0.75 + 0.25 * np.cos(v)
        return np.c_[ring * np.cos(u), ring * np.sin(u), 0.25 * np.sin(v)]

    return sample


@pytest.fixture(scope="session")
def yard():
    """One sweep of a walled yard by 32 beams, and which of its rays met a flake."""
    rng = np.random.default_rng(0)
    rays = snow_sweeps.towards(np.arange(0.1, 360, 0.6).repeat(32), np.tile(np.linspace(-20, 5.5, 32), 600))
    ranges = (np.where(rays > 0, [45, 18, 90], [-30, -25, -1.8]) / rays).min(axis=1) + rng.normal(0, 0.01, len(rays))
    flakes = rng.lognormal(1.8, 0.3, len(rays))
    snow = (rng.random(len(rays)) < 0.08) & (flakes < 0.8 * ranges)
    return rays * np.where(snow, flakes, ranges)[:, None], snow


@pytest.fixture(scope="session")
def f1():
    return lambda found, truth: 2 * (found & truth).sum() / (found.sum() + truth.sum())
