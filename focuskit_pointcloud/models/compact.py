"""The small network behind the default model."""

from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from focuskit.kernels import backend
from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.layers import Norm, PointLayer, classifier_head, normed_edge_max
from focuskit_pointcloud.ops import Packing, linear, pool, surface
from focuskit_pointcloud.ops.octant_max import linear_octant_max, octant_max

_WIDTHS, _CHANNELS = (48, 64, 96, 128), 640
_WHOLE_VOTES = 6  # as many as the halves have together


@dataclass(frozen=True)
class _Divided(Packing):
    """`octants` holds, for each place of the flattened batch, its octant about its cloud's centroid."""

    octants: Tensor


class _RegionHead(nn.Module):
    """One classifier for all regions `(B, R, C)`; the answer is the mean of their logits."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = classifier_head(*widths, dropout=0.3)

    def each(self, regions: Tensor) -> Tensor:
        return self.layers(regions.flatten(0, 1)).unflatten(0, regions.shape[:2])

    def forward(self, regions: Tensor) -> Tensor:
        return self.each(regions).mean(dim=1)


class Compact(PointClassifier):
    """Edge convolutions on one graph, and a vote of overlapping regions.

    Each point enters with its coordinates and the thin direction of its neighbourhood. Features
    are computed once and pooled over the whole cloud, its 6 halves and its 12 quarters, and each
    region is trained to name the class alone. Damage in one place then reaches only some votes.
    """

    head: _RegionHead
    layer_names = ("edges", "features")
    min_elements = 32
    elements_at_once = 8192
    slope = 0.0

    def __init__(self, num_classes: int = 40) -> None:
        super().__init__()
        self.edges = nn.ModuleList(nn.Linear(a, 2 * b, bias=False) for a, b in pairwise((12, *_WIDTHS)))
        self.norms = nn.ModuleList(Norm(width) for width in _WIDTHS)
        self.embed = PointLayer(sum(_WIDTHS), _CHANNELS)
        self.head = _RegionHead(_CHANNELS, 256, num_classes)
        with torch.no_grad():
            for edge in self.edges:  # start as `A (xj - xi) + B xi`
                of_neighbour, of_centre = edge.weight.chunk(2)  # type: ignore[operator]
                of_centre -= of_neighbour

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        return self.embed(torch.cat(self._stages(*_graph(points, packing), packing), dim=1))

    def logits_and_layers(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, and `(B, N, C)` features after the first edge convolution and before pooling."""
        rows, packing = self._pack(points, mask)
        inputs, index = _graph(rows, packing)
        if not (packing.traced or torch.is_grad_enabled()) and packing.complete:
            # Only the graph depends on the order, and it is far cheaper to put back in order than the features.
            inputs, index = packing.unpack(inputs).flatten(0, 1), packing.unpack(index).flatten()
            index = packing.source.int().index_select(0, index).view(len(rows), -1)
            packing = replace(packing, source=torch.arange(len(rows), device=rows.device), as_given=True)
        stages = self._stages(inputs, index, packing)
        logits, features = self._finish(self.embed(torch.cat(stages, dim=1)), packing)
        return logits, {"edges": packing.unpack(stages[0]), "features": features}

    def logits_and_features(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        logits, layers = self.logits_and_layers(points, mask)
        return logits, layers["features"]

    def _stages(self, inputs: Tensor, index: Tensor, packing: Packing) -> list[Tensor]:
        # Differences between neighbours cancel most of their digits, which half precision cannot spare.
        with torch.autocast(inputs.device.type, enabled=False):
            stages = [inputs]
            for edge, norm in zip(self.edges, self.norms, strict=True):
                ends = linear(stages[-1], edge.weight)  # type: ignore[arg-type]
                stages.append(normed_edge_max(ends, index, packing, norm, 0.2))  # type: ignore[arg-type]
        return stages[1:]

    def member_logits(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        """Each region's logits, `(B, R, classes)`."""
        if backend(points) != "numba":
            return self.head.each(self._pool(*self._encode(points, mask)))
        rows, packing = self._pack(points, mask)
        assert isinstance(packing, _Divided)
        stages = torch.cat(self._stages(*_graph(rows, packing), packing), dim=1)
        octants = linear_octant_max(stages, *self.embed.folded(stages), packing.octants[packing.source], packing)
        return self.head.each(_regions(octants))

    def _pack(self, points: Tensor, mask: Tensor | None) -> tuple[Tensor, Packing]:
        rows, packing = super()._pack(points, mask)
        centres = pool(points.detach().flatten(0, 1)[packing.source], packing)[1]
        x, y, z = (points > centres[:, None]).flatten(0, 1).int().unbind(dim=1)
        octants = (4 * x + 2 * y + z).to(torch.uint8)
        return rows, _Divided(packing.sizes, packing.source, packing.width, octants, valid=packing.valid)

    def _pool(self, rows: Tensor, packing: Packing) -> Tensor:
        assert isinstance(packing, _Divided)
        return _regions(octant_max(rows, packing.octants[packing.source], packing))


def _graph(points: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
    """What each point enters with `(P, 12)`, and the rows of its neighbours `(P, 20)`."""
    with torch.autocast(points.device.type, enabled=False):
        index, _, shapes = surface(points, packing)
        return torch.cat([points, shapes.flatten(1)], dim=1), index


def _regions(octants: Tensor) -> Tensor:
    """The maxima `(B, R, C)` of the whole cloud, its halves and its quarters, from those of its octants `(B, 8, C)`."""
    yz, xz, xy = (octants.unflatten(1, (2, 2, 2)).amax(dim=axis) for axis in (1, 2, 3))
    halves = xy.amax(dim=2), yz.amax(dim=2), yz.amax(dim=1)
    whole = halves[0].amax(dim=1, keepdim=True).expand(-1, _WHOLE_VOTES, -1)
    return torch.cat([whole, *halves, yz.flatten(1, 2), xz.flatten(1, 2), xy.flatten(1, 2)], dim=1)
