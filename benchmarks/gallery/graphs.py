"""Two networks of PyTorch Geometric."""

import torch
from torch import nn
from torch_geometric.nn import MLP, GINConv, PointNetConv, global_add_pool, global_max_pool
from torch_geometric.utils import to_dense_batch


def neighbours(pos, batch, count):
    """The edges to each point from its nearest ones, which torch-cluster would otherwise find."""
    dense, valid = to_dense_batch(pos.detach(), batch)
    near = torch.cdist(dense, dense).masked_fill(~valid[:, None], torch.inf).topk(count, largest=False).indices
    starts = valid.sum(dim=1).cumsum(dim=0) - valid.sum(dim=1)
    sources = (near + starts[:, None, None])[valid]
    return torch.stack([sources.flatten(), torch.arange(len(pos)).repeat_interleave(count)])


class CloudNet(nn.Module):
    """Takes a `Batch` with `pos`."""

    def __init__(self, classes):
        super().__init__()
        self.conv = PointNetConv(MLP([6, 32], plain_last=False), add_self_loops=False)
        self.lift, self.head = MLP([32, 64, 128], plain_last=False), MLP([128, 128, classes], dropout=0.2)

    def forward(self, data):
        x = self.conv(data.pos, data.pos, neighbours(data.pos, data.batch, 6))
        return self.head(global_max_pool(self.lift(x), data.batch))


class Gin(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.convs = nn.ModuleList(GINConv(MLP([width, 32, 32])) for width in (features, 32, 32))
        self.head = MLP([32, 32, classes], dropout=0.3, norm=None)

    def forward(self, x, edge_index, batch):
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(global_add_pool(x, batch))
