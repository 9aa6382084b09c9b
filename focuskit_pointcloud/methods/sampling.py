"""EPiC's samples of packed clouds. Each gives row numbers `(B, A, K)` for `A` anchors, and their mask."""

import numpy as np
import torch
from torch import Tensor

from focuskit_pointcloud.ops import Packing, knn, pack
from focuskit_pointcloud.ops.padding import block_rows

_WALK_NEIGHBOURS = 20


def patches(points: Tensor, packing: Packing, anchors: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Each anchor's nearest points, itself included."""
    rows, valid = block_rows(packing)
    distance = (points[rows][:, None] - points[anchors][:, :, None]).square().sum(dim=3)
    order = distance.masked_fill(~valid[:, None], torch.inf).argsort(dim=2, stable=True)[..., :size]
    return rows[:, None].take_along_dim(order, dim=2), valid[:, None, :size].expand_as(order)


def curves(points: Tensor, packing: Packing, anchors: Tensor, uniform: np.ndarray) -> tuple[Tensor, Tensor]:
    """Walks that step to one of the 19 nearest other points, as `uniform`, `(K, B or 1, A)`, chooses.

    A walk is as long as its cloud at most, and may revisit points. The steps depend on each
    other, so they are taken on the host, for all walks at once.
    """
    graph = knn(points, packing, _WALK_NEIGHBOURS).cpu().numpy()
    slots = 1 + (uniform * (packing.sizes.clip(max=_WALK_NEIGHBOURS) - 1)[:, None]).astype(np.int64)
    steps = [anchors.cpu().numpy()]
    for slot in slots[: min(len(slots), packing.sizes.max()) - 1]:
        steps.append(graph[steps[-1], slot])
    rows = torch.from_numpy(np.stack(steps, axis=2)).to(anchors.device)
    return rows, block_rows(packing)[1][:, None, : len(steps)].expand_as(rows)


def shuffled_ties(points: Tensor, mask: Tensor, seed: int) -> Tensor:
    """Return a seeded random number `(B, N)` for each point, whatever the cloud's order, padding and batch."""
    _, packing = pack(points, mask)
    ranks = torch.arange(len(packing.source), device=points.device) - packing.offsets[packing.owner]
    draws = torch.from_numpy(np.random.default_rng([seed, 2]).random(packing.width, np.float32)).to(points.device)
    return packing.unpack(draws[ranks, None])[..., 0]
