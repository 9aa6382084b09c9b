"""LPF-Defense (Naderi et al., 2023): a low-pass filter in spherical harmonics."""

import numpy as np
import torch
from scipy.special import sph_harm_y
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import full_mask
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError, whole
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.defenses.base import Trained
from focuskit_pointcloud.ops import nearest

_MOST_DEGREE = 48  # the two matrices grow with its fourth power


class LowPass(nn.Module):
    """Smooths a cloud's radius as a function of direction, on a Driscoll-Healy grid.

    Degree `l` is scaled by `exp(-l^2 / (2 sigma^2))`. Each point moves to the nearest grid direction
    at the smoothed radius, and only the first point of each direction stays. The gradient is exact
    for the radii and passes straight through the snapping.
    """

    nodes: Tensor
    analysis: Tensor
    synthesis: Tensor

    def __init__(self, degree: int = 16, sigma: float = 20) -> None:
        super().__init__()
        if whole("the degree", degree) > _MOST_DEGREE or sigma <= 0:
            raise FocuskitError(f"LPF needs a degree up to {_MOST_DEGREE} and a positive sigma, got {degree}, {sigma}")
        n = 2 * degree + 2
        polar, azimuth = (np.pi / n * axis.ravel() for axis in np.mgrid[: n + 1, : 2 * n])
        degrees, orders = np.array([(ell, m) for ell in range(degree + 1) for m in range(-ell, ell + 1)]).T
        complex_form = sph_harm_y(degrees, abs(orders), polar[:, None], azimuth[:, None])
        harmonics = np.where(orders < 0, complex_form.imag, complex_form.real) * np.where(orders, np.sqrt(2), 1)
        odd = np.arange(1, n, 2)
        quadrature = 4 * np.pi / n**2 * np.sin(polar) * (np.sin(polar[:, None] * odd) / odd).sum(axis=1)
        tables = {
            "nodes": np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], 1),
            "analysis": quadrature[:, None] * harmonics,
            "synthesis": (harmonics * np.exp(-(degrees**2) / (2 * sigma**2))).T,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table).float(), persistent=False)

    def forward(self, points: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The moved points and the mask of those that stay."""
        valid = mask[..., None]
        centre = (points * valid).sum(dim=1, keepdim=True) / valid.sum(dim=1, keepdim=True)
        radii, directions = (points - centre).norm(dim=2), functional.normalize(points - centre, dim=2, eps=1e-6)
        nodes = self.nodes.expand(len(points), -1, -1)
        sampled = radii.gather(1, nearest(nodes, directions.masked_fill(~valid, 9)))
        node = nearest(directions, nodes)
        smooth = (sampled @ self.analysis @ self.synthesis).gather(1, node)
        places = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        claims = places.masked_fill(~mask, mask.shape[1])
        first = claims.new_full(sampled.shape, mask.shape[1]).scatter_reduce_(1, node, claims, "amin")
        snapped = self.nodes[node] + (directions - directions.detach())
        return centre + smooth[..., None] * snapped, first.gather(1, node) == places


class LPF(Trained):
    """`LowPass`, before a model that is fine-tuned on filtered clouds."""

    learning_rate = 1e-3

    def __init__(self, inner: Defense, degree: int = 16, sigma: float = 20) -> None:
        super().__init__(inner)
        self.low_pass = LowPass(degree, sigma)

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.inner(*self.low_pass(points, full_mask(points, mask)))

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        return self.low_pass(points, mask)[1]

    def fit(self, samples: Samples, steps: int) -> None:
        self.plain.train()  # filtered clouds need norm statistics of their own
        super().fit(samples, steps)
        self.plain.eval()
