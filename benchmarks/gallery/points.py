"""Small point networks, written the way their families usually are. None of them knows of focuskit."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


def take(values, index):
    """The rows `index` `(B, ...)` of values `(B, N, C)`."""
    return values[torch.arange(len(values)).view(-1, *[1] * (index.ndim - 1)), index]


def farthest(xyz, count):
    """Farthest-point sampling from a random start."""
    distances, chosen = torch.cdist(xyz.detach(), xyz.detach()), [torch.randint(xyz.shape[1], (len(xyz),))]
    gaps, samples = torch.full(xyz.shape[:2], torch.inf), torch.arange(len(xyz))
    for _ in range(count - 1):
        gaps = gaps.minimum(distances[samples, chosen[-1]])
        chosen.append(gaps.argmax(dim=1))
    return torch.stack(chosen, dim=1)


def shared(*widths):
    """Layers that treat each column of `(B, C, N)` alike."""
    pairs = pairwise(widths)
    return nn.Sequential(*(nn.Sequential(nn.Conv1d(a, b, 1), nn.BatchNorm1d(b), nn.ReLU()) for a, b in pairs))


def head(width, classes):
    return nn.Sequential(
        nn.Linear(width, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, classes)
    )


class SetAbstraction(nn.Module):
    def __init__(self, centres, *widths):
        super().__init__()
        self.centres, self.mlp = centres, shared(*widths)

    def forward(self, xyz, features):
        centres = take(xyz, farthest(xyz, self.centres))
        near = torch.cdist(centres, xyz).topk(12, largest=False).indices
        grouped = torch.cat([take(xyz, near) - centres[:, :, None], take(features.mT, near)], dim=3)
        return centres, self.mlp(grouped.flatten(1, 2).mT).unflatten(2, near.shape[1:]).amax(dim=3)


class PointNetPlusPlus(nn.Module):
    """Takes `(B, 3, N)`, and gives log-probabilities and its last features."""

    def __init__(self, classes):
        super().__init__()
        self.sa1, self.sa2 = SetAbstraction(64, 6, 32, 48), SetAbstraction(16, 51, 96)
        self.sa3, self.head = shared(99, 192), head(192, classes)

    def forward(self, xyz):
        centres, features = self.sa2(*self.sa1(xyz.mT, xyz))
        features = self.sa3(torch.cat([centres.mT, features], dim=1)).amax(dim=2)
        return self.head(features).log_softmax(dim=1), features


class Grouper(nn.Module):
    """PointMLP's geometric affine module."""

    def __init__(self, centres, width):
        super().__init__()
        self.centres, self.scale = centres, nn.Parameter(torch.ones(width))

    def forward(self, xyz, features):
        chosen = farthest(xyz, self.centres)
        near = torch.cdist(take(xyz, chosen), xyz).topk(12, largest=False).indices
        anchors = take(features, chosen)[:, :, None]
        offsets = take(features, near) - anchors
        offsets = self.scale * offsets / (offsets.flatten(1).std(dim=1).view(-1, 1, 1, 1) + 1e-5)
        return take(xyz, chosen), torch.cat([offsets, anchors.expand_as(offsets)], dim=3)


class PointMLP(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.embedding, self.head = shared(3, 24), head(96, classes)
        self.groupers = nn.ModuleList([Grouper(64, 24), Grouper(16, 48)])
        self.before = nn.ModuleList([shared(48, 48), shared(96, 96)])
        self.after = nn.ModuleList([shared(48, 48, 48), shared(96, 96, 96)])

    def forward(self, x):
        xyz, x = x.mT, self.embedding(x)
        for grouper, before, after in zip(self.groupers, self.before, self.after, strict=True):
            xyz, groups = grouper(xyz, x.mT)
            x = before(groups.flatten(1, 2).mT).unflatten(2, groups.shape[1:3]).amax(dim=3)
            x = x + after(x)
        return self.head(x.amax(dim=2))


class PointTransformer(nn.Module):
    """Every point is a token. The answer is read from a CLS token, or else from the mean."""

    def __init__(self, classes, cls):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(3, 32), nn.GELU(), nn.Linear(32, 32))
        self.token = nn.Parameter(torch.zeros(1, int(cls), 32))
        block = nn.TransformerEncoderLayer(32, 2, 64, dropout=0, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(block, 2, nn.LayerNorm(32), enable_nested_tensor=False)
        self.head = head(32, classes)

    def forward(self, points):
        tokens = self.encoder(torch.cat([self.token.expand(len(points), -1, -1), self.embed(points)], dim=1))
        return self.head(tokens[:, 0] if self.token.shape[1] else tokens.mean(dim=1))


class WithNormals(nn.Module):
    """Takes the coordinates and the normals as two inputs."""

    def __init__(self, classes):
        super().__init__()
        self.mlp, self.head = shared(6, 32, 128), head(128, classes)

    def forward(self, xyz, normals):
        return self.head(self.mlp(torch.cat([xyz, normals], dim=2).mT).amax(dim=2))


class Segmenter(nn.Module):
    """A PointNet that gives `(B, classes, N)`, for blocks of a sweep in metres."""

    def __init__(self, classes):
        super().__init__()
        self.local, self.whole = shared(4, 32, 32), shared(32, 96)
        self.decoder, self.classes = shared(128, 48), nn.Conv1d(48, classes, 1)

    def forward(self, points):
        level = points[..., :2] - points[..., :2].mean(dim=1, keepdim=True)
        lowest = points[..., 2:].amin(dim=1, keepdim=True)
        local = self.local(torch.cat([level, points[..., 2:], points[..., 2:] - lowest], dim=2).mT)
        whole = self.whole(local).amax(dim=2, keepdim=True).expand(-1, -1, points.shape[1])
        return self.classes(self.decoder(torch.cat([local, whole], dim=1)))


class PublicPointNet(nn.Module):
    """The layers of learning3d's ModelNet40 classifier, under the names in its checkpoint."""

    def __init__(self):
        super().__init__()
        self.feature_model, widths = nn.Module(), (3, 64, 64, 64, 128, 1024)
        for at in range(1, 6):
            self.feature_model.add_module(f"conv{at}", nn.Conv1d(widths[at - 1], widths[at], 1))
            self.feature_model.add_module(f"bn{at}", nn.BatchNorm1d(widths[at]))
        self.linear1, self.linear2, self.linear3 = nn.Linear(1024, 512), nn.Linear(512, 256), nn.Linear(256, 40)
        self.bn1, self.bn2 = nn.BatchNorm1d(512), nn.BatchNorm1d(256)

    def forward(self, points):
        x, layers = points.mT, self.feature_model
        for at in range(1, 6):
            x = functional.relu(getattr(layers, f"bn{at}")(getattr(layers, f"conv{at}")(x)), inplace=True)
        x = self.bn1(self.linear1(x.amax(dim=2))).relu()
        return self.linear3(self.bn2(self.linear2(x)).relu())
