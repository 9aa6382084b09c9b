"""Focus, the operators and the networks under `torch.export` and `torch.compile`."""

import pytest
import torch
from torch import nn

import focuskit
from focuskit_pointcloud.models import DGCNN, Compact
from focuskit_pointcloud.ops import edge_max, knn, nearest, neighbour_sum, pack, pool, surface
from focuskit_pointcloud.ops.dense import spacing


class Operators(nn.Module):
    def forward(self, points, mask):
        rows, packing = pack(points, mask)
        index = knn(rows, packing, 5)
        each = [edge_max(rows.repeat(1, 2), index, packing), neighbour_sum(rows, index, packing)]
        each.append(surface(rows, packing).centre)
        whole = focuskit.focus(points[..., 0].abs(), mask), spacing(points, 2, mask) * mask, nearest(points, -points)
        return *map(packing.unpack, each), *pool(rows, packing, 0.2), *whole


def batch(count):
    """The first cloud has fewer points than any operator has neighbours."""
    mask = torch.rand(count, 40) < 0.8
    mask[0] = torch.arange(40) % 10 == 3
    return torch.randn(count, 40, 3), mask


@torch.no_grad()
@pytest.mark.parametrize("make", [Operators, Compact])
def test_an_exported_program_takes_any_batch_and_mask(make):
    module, other = make().eval(), batch(5)
    program = torch.export.export(module, batch(3), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * 2)
    torch.testing.assert_close(program.module()(*other), module(*other), atol=1e-3, rtol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("make", [Operators, Compact, DGCNN])
def test_it_compiles_as_one_graph(make):
    module, given = make().eval(), batch(3)
    compiled = torch.compile(module, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(*given), module(*given), atol=1e-3, rtol=1e-3)
