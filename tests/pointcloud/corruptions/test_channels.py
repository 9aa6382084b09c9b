import numpy as np
import pytest
import torch
from torch.nn import functional

from focuskit import Samples
from focuskit_pointcloud.corruptions import CORRUPTIONS


def ellipsoids():
    """Points with a colour that tells their number, and then their normals."""
    directions = functional.normalize(torch.randn(2, 600, 3, generator=torch.Generator().manual_seed(0)), dim=2)
    axes = torch.tensor([1, 0.6, 0.4])
    numbers = torch.arange(600.0).expand(2, -1)[..., None] + 2
    normals = functional.normalize(directions / axes, dim=2)
    return Samples(torch.cat([directions * axes, numbers, normals], dim=2), torch.arange(2))


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_further_channels_stay_with_their_points(name):
    clean = ellipsoids()
    damaged = CORRUPTIONS[name](clean, 3, np.random.default_rng(0))
    plain = CORRUPTIONS[name](Samples(clean.elements[..., :3].contiguous(), clean.labels), 3, np.random.default_rng(0))
    first = damaged.elements[0, damaged.valid[0]]
    torch.testing.assert_close(first[:, :3], plain.elements[0, plain.valid[0]])
    torch.testing.assert_close(first[:, 4:].norm(dim=1), torch.ones(len(first)))
    origin = clean.elements[0, first[:600, 3].long() - 2]
    if len(first) >= 600:
        assert torch.equal(first[:600, 3], clean.elements[0, :, 3])
    else:
        assert (origin[:, :3] - first[:, :3]).norm(dim=1).max() < (0.06 if name == "lidar" else 1e-6)


@pytest.mark.parametrize("name", ["scale", "rotate", "shear"])
def test_normals_stay_upright_on_the_surface(name):
    cloud = CORRUPTIONS[name](ellipsoids(), 5, np.random.default_rng(0)).elements[0].double()
    x, y, z = cloud[:, :3].T
    quadric = torch.stack([x * x, y * y, z * z, x * y, x * z, y * z, x, y, z], dim=1)
    a, b, c, d, e, f, g, h, i = torch.linalg.lstsq(quadric, torch.ones(600, 1).double()).solution[:, 0]
    gradient = torch.stack(
        [2 * a * x + d * y + e * z + g, 2 * b * y + d * x + f * z + h, 2 * c * z + e * x + f * y + i]
    )
    torch.testing.assert_close(functional.normalize(gradient.T), cloud[:, 4:], atol=1e-3, rtol=0)
