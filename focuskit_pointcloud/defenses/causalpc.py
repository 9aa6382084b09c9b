"""CausalPC (Huang et al., 2024), as far as its supplement describes it."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from focuskit.data.batch import cache_sized
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError, whole
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.defenses.base import Trained, cross_entropy
from focuskit_pointcloud.defenses.dupnet import Upsampling
from focuskit_pointcloud.models import PointClassifier
from focuskit_pointcloud.models.layers import PointLinear
from focuskit_pointcloud.ops.dense import take
from focuskit_pointcloud.ops.sampling import farthest, resample

_WIDTH = 256


class JointAttention(nn.Module):
    """Structure and reconstruction attend to each other; the result corrects the global feature."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(channels), PointLinear(channels, 3 * _WIDTH))
        last = nn.Linear(_WIDTH, outputs, bias=False)
        nn.init.zeros_(last.weight)  # so that fitting starts from the plain model
        self.fuse = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.LayerNorm(_WIDTH), nn.ReLU(), last)

    def forward(self, features: Tensor, structure: int) -> Tensor:
        """Features `(B, N, C)`, whose first `structure` rows are the structure's, to `(B, outputs)`."""
        z, x = (part.chunk(3, dim=2) for part in self.project(features).tensor_split([structure], dim=1))
        attended = [
            ((query @ key.mT / _WIDTH**0.5).softmax(dim=2) @ value).amax(dim=1)
            for (query, _, _), (_, key, value) in ((z, x), (x, z))
        ]
        return self.fuse(torch.cat(attended, dim=1))


class CausalPC(Upsampling, Trained):
    """`P(y | do(x))`: the mean probability over all pairs of a structure and a reconstruction.

    A structure is a quarter of the cloud by farthest-point sampling. A reconstruction is PU-Net's
    output for the cloud under uniform `noise`, thinned to the cloud's size. A gradient is taken
    through one random pair.
    """

    learning_rate = 1e-3

    def __init__(self, inner: Defense, structures: int = 10, reconstructions: int = 10, noise: float = 0.01) -> None:
        super().__init__(inner)
        if not inner.bare:
            raise FocuskitError("causalpc reads the model's own features, so filters must come before it")
        self.structures, self.reconstructions = (
            whole("structures", structures),
            whole("reconstructions", reconstructions),
        )
        self.noise = noise
        example = torch.rand(1, self.plain.points, 3, device=self.plain.refocuser.network.device)
        pooled, features = self._encode(example)
        self.attention = JointAttention(features.shape[2], pooled.shape[-1])

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        counts = (1, 1) if points.requires_grad else (self.structures, self.reconstructions)
        return self._averaged(points, mask, *counts)

    def loss(self, points: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(self._averaged(points, None, 1, 1), labels)

    def fit(self, samples: Samples, steps: int) -> None:
        """The published rate wrecks a head of small weights. A fit that clearly raises the loss is redone slower."""
        start, before = copy.deepcopy(self.state_dict()), self._loss_on(samples)
        super().fit(samples, steps)
        if self._loss_on(samples) > 1.1 * before:
            self.load_state_dict(start)
            self.learning_rate /= 10
            super().fit(samples, steps)

    @torch.no_grad()
    def _loss_on(self, samples: Samples) -> float:
        device = self.plain.refocuser.network.device
        some = samples.sample(64, seed=0).to(device)
        with seeded(device, 0):
            return float(cross_entropy(self._averaged(some.elements, some.mask, 1, 1), some.labels))

    def trainable(self) -> Iterator[nn.Parameter]:
        yield from self.attention.parameters()
        for layer in self._head.modules():
            if isinstance(layer, nn.Linear):
                yield from layer.parameters()

    @property
    def _head(self) -> nn.Module:
        """Of a model whose head is not known, the logits stand in for the global feature."""
        return self.plain.module.head if isinstance(self.plain.module, PointClassifier) else nn.Identity()

    def _averaged(self, points: Tensor, mask: Tensor | None, structures: int, reconstructions: int) -> Tensor:
        clean, size = self.denoised(points, mask), self.plain.points
        shuffled = resample(clean.repeat(structures, 1, 1), size)
        z = take(shuffled, farthest(shuffled, max(1, size // 4)))
        scores = []
        for _ in range(reconstructions):
            x = resample(self.upsampler(clean + self.noise * (2 * torch.rand_like(clean) - 1)), size)
            pairs = torch.cat([z, x.repeat(structures, 1, 1)], dim=1)
            scores += [self._classify(pairs[part], z.shape[1]) for part in cache_sized(pairs)]
        logs = torch.cat(scores).log_softmax(dim=1).unflatten(0, (-1, len(points)))
        return logs.logsumexp(dim=0).log_softmax(dim=1)

    def _classify(self, pairs: Tensor, structure: int) -> Tensor:
        pooled, features = self._encode(pairs)
        correction = self.attention(features, structure)
        return self._head(pooled + (correction if pooled.ndim == 2 else correction[:, None]))  # one for all regions

    def _encode(self, points: Tensor) -> tuple[Tensor, Tensor]:
        seen: list[Tensor] = []
        with self._head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            logits, features = self.plain.logits_and_features(points)
        return seen[-1] if seen else logits, features
