"""Small modules as people write them, each with a way to make its input."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def clouds(count=4, size=64, channels=3):
    points = functional.normalize(torch.randn(count, size, 3), dim=2) * (0.5 + torch.rand(count, 1, 3))
    return torch.cat([points, torch.randn(count, size, channels - 3)], dim=2)


def take(values, index):
    return values[torch.arange(len(values)).view(-1, *[1] * (index.ndim - 1)), index]


class Rows(nn.Module):
    def __init__(self, channels=3, classes=4):
        super().__init__()
        self.encoder, self.head = nn.Sequential(nn.Linear(channels, 32), nn.ReLU()), nn.Linear(32, classes)

    def forward(self, x):
        return self.head(self.encoder(x).amax(dim=1))


class Columns(nn.Module):
    """Takes (B, 3, N), has as many channels as points, and gives log-probabilities beside a matrix."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv1d(3, 64, 1), nn.BatchNorm1d(64), nn.Linear(64, 4)

    def forward(self, x):
        return self.head(self.norm(self.conv(x)).amax(dim=2)).log_softmax(dim=1), torch.eye(3)


class FixedSize(Columns):
    def forward(self, x):
        return self.head(functional.max_pool1d(self.norm(self.conv(x)), 64).view(-1, 64))


class Squeezing(Columns):
    """Breaks on a batch of one, and needs 20 points."""

    def forward(self, x):
        return self.head(self.norm(self.conv(x).topk(20).values[..., :1].squeeze()))


class Abstraction(nn.Module):
    def __init__(self, centres, inputs, outputs):
        super().__init__()
        self.centres, self.mlp = centres, nn.Sequential(nn.Conv2d(inputs + 3, outputs, 1), nn.ReLU())

    def forward(self, xyz, features):
        centres = take(xyz, torch.rand(xyz.shape[:2]).argsort(dim=1)[:, : self.centres])
        near = torch.cdist(centres, xyz).topk(6, largest=False).indices
        grouped = torch.cat([take(xyz, near) - centres[:, :, None], take(features, near)], dim=3)
        return centres, self.mlp(grouped.permute(0, 3, 2, 1)).amax(dim=2)


class Sampling(nn.Module):
    """Its rows are random centres, and there are as many of them as channels."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.head = Abstraction(32, 3, 32), Abstraction(16, 32, 48), nn.Linear(48, 4)

    def forward(self, xyz):
        xyz, features = self.first(xyz, xyz)
        return self.head(self.second(xyz, features.mT)[1].amax(dim=2))


class TwoInputs(Rows):
    def __init__(self):
        super().__init__(3 + 2 + 5)

    def forward(self, colours, xyz, category, scale=1.0):
        whole = functional.one_hot(category, 5)[:, None].expand(-1, xyz.shape[1], -1)
        return super().forward(torch.cat([xyz * scale, colours, whole], dim=2))


class TakesDict(Rows):
    def forward(self, batch):
        features = self.encoder(batch["points"])
        return {"features": features.amax(dim=1), "scores": self.head(features.amax(dim=1))}


class FeaturesFirst(Rows):
    def forward(self, x):
        pooled = self.encoder(x).amax(dim=1)
        return pooled, self.head(pooled)


class Transformer(nn.Module):
    """Extra tokens in front and behind, and a mask that marks the padding."""

    def __init__(self, batch_first=True):
        super().__init__()
        self.embed, self.tokens, self.head = nn.Linear(5, 16), nn.Parameter(torch.randn(1, 3, 16)), nn.Linear(16, 4)
        layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=batch_first)
        self.encoder, self.batch_first = nn.TransformerEncoder(layer, 2, enable_nested_tensor=batch_first), batch_first

    def forward(self, x, mask=None):
        tokens = self.tokens.expand(len(x), -1, -1)
        rows = torch.cat([tokens[:, :2], self.embed(x), tokens[:, 2:]], dim=1)
        padding = None if mask is None else functional.pad(mask, (2, 1))
        if self.batch_first:
            return self.head(self.encoder(rows, src_key_padding_mask=padding)[:, 0])
        return self.head(self.encoder(rows.transpose(0, 1), src_key_padding_mask=padding)[0])


class Words(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 16), nn.Embedding(40, 16)
        self.mix, self.head = nn.Linear(16, 16), nn.Linear(16, 3)

    def forward(self, input_ids, attention_mask):
        rows = self.mix(self.words(input_ids) + self.places(torch.arange(input_ids.shape[1]))).tanh()
        return self.head((rows * attention_mask[..., None]).sum(dim=1) / attention_mask.sum(dim=1, keepdim=True))


class PaddedWords(Words):
    def forward(self, ids):
        return super().forward(ids, ids != 0)


class Recurrent(nn.Module):
    """Takes (T, B, C)."""

    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRU(3, 16), nn.Linear(16, 4)

    def forward(self, steps):
        return self.head(self.cell(steps)[0][-1])


class Series(nn.Module):
    def __init__(self, channels=3):
        super().__init__()
        self.first = nn.Sequential(nn.Conv1d(channels, 16, 7, padding=3), nn.ReLU())
        self.second = nn.Sequential(nn.Conv1d(16, 32, 5, stride=2), nn.ReLU())
        self.head = nn.Linear(32, 2)

    def forward(self, x):
        return self.head(self.second(self.first(x if x.ndim == 3 else x[:, None])).mean(dim=2))


def convolutions():
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in [(3, 8), (8, 16), (16, 32)]
    ]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 5))


class Bag(nn.Module):
    """Attention over one bag (N, D), which gives one logit."""

    def __init__(self):
        super().__init__()
        self.encoder, self.attention = nn.Sequential(nn.Linear(20, 32), nn.ReLU()), nn.Linear(32, 1)
        self.head = nn.Linear(32, 1)

    def forward(self, bag):
        rows = self.encoder(bag)
        return self.head((self.attention(rows).softmax(dim=0) * rows).sum(dim=0))


class BagOfOne(Bag):
    """Takes (1, N, D), and gives a probability, its rounding and the attention."""

    def forward(self, bag):
        rows = self.encoder(bag.squeeze(0))
        weights = self.attention(rows).transpose(0, 1).softmax(dim=1)
        probability = self.head(torch.mm(weights, rows)).sigmoid()
        return probability, (probability > 0.5).float(), weights


class Segmenter(Rows):
    def __init__(self):
        super().__init__()
        self.decoder, self.head = nn.Sequential(nn.Linear(64, 24), nn.ReLU()), nn.Linear(24, 5)

    def forward(self, x):
        rows = self.encoder(x)
        return self.head(self.decoder(torch.cat([rows, rows.amax(dim=-2, keepdim=True).expand_as(rows)], dim=-1)))


class Graph(nn.Module):
    """Passes weighted messages, with the arguments of a graph library."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.head = nn.Linear(4, 16), nn.Linear(16, 16), nn.Linear(16, 2)

    def forward(self, x, edge_index, edge_weight, batch):
        rows = self.first(x).relu()
        rows = self.second(rows.index_add(0, edge_index[1], rows[edge_index[0]] * edge_weight[:, None])).relu()
        return self.head(rows.new_zeros(int(batch.max()) + 1, 16).index_add(0, batch, rows))


def graphs(sizes=(9, 14, 5)):
    starts = np.cumsum([0, *sizes])
    edges = torch.cat(
        [torch.randint(size, (2, 3 * size)) + start for size, start in zip(sizes, starts, strict=False)], 1
    )
    batch = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    return torch.randn(starts[-1], 4), edges, torch.rand(edges.shape[1]), batch


class After(nn.Module):
    """A module with a function before it and one after it."""

    def __init__(self, inner, after=None, before=None):
        super().__init__()
        self.inner, self.after, self.before = inner, after or nn.Identity(), before or nn.Identity()

    def forward(self, x):
        return self.after(self.inner(self.before(x)))


def padding(size=24):
    return torch.arange(size) >= torch.tensor([[size], [size - 5], [size - 9]])


def ids():
    return torch.randint(1, 50, (3, 24)).masked_fill(padding(), 0)


# By name: the module, its inputs, the kind of element, the number of elements, and the kind of output.
ZOO = {
    "rows": (Rows, lambda: [clouds()], "points", 64, "logits of one class for each sample"),
    "normals": (lambda: Rows(6), lambda: [clouds(size=300, channels=6)], "points", 300, "logits of"),
    "set": (lambda: Rows(6), lambda: [torch.randn(4, 100, 6)], "set", 100, "logits of"),
    "columns": (Columns, lambda: [clouds().mT], "points", 64, "log-probabilities"),
    "fixed size": (FixedSize, lambda: [clouds().mT], "points", 64, "logits of"),
    "squeezing": (Squeezing, lambda: [clouds().mT], "points", 64, "logits of"),
    "half": (lambda: Rows().half(), lambda: [clouds().half()], "points", 64, "logits of"),
    "two inputs": (TwoInputs, lambda: [torch.rand(4, 64, 2), clouds(), torch.arange(4), 2.0], "points", 64, "logits"),
    "dict": (TakesDict, lambda: [{"points": clouds(), "name": ["a"] * 4}], "points", 64, "logits of"),
    "features first": (FeaturesFirst, lambda: [clouds()], "points", 64, "logits of"),
    "softmax": (lambda: After(Rows(), nn.Softmax(1)), lambda: [clouds()], "points", 64, "probabilities of one"),
    "sigmoids": (lambda: After(Rows(), nn.Sigmoid()), lambda: [clouds()], "points", 64, "probabilities of several"),
    "one logit": (lambda: After(Rows(3, 1), nn.Flatten(0)), lambda: [clouds()], "points", 64, "one logit"),
    "extra tokens": (Transformer, lambda: [torch.randn(3, 24, 5), padding()], "set", 24, "logits of"),
    "tokens first": (lambda: Transformer(False), lambda: [torch.randn(3, 24, 5)], "set", 24, "logits of"),
    "words": (Words, lambda: [ids(), (~padding()).long()], "tokens", 24, "logits of"),
    "padded words": (PaddedWords, lambda: [ids()], "tokens", 24, "logits of"),
    "recurrent": (Recurrent, lambda: [torch.randn(30, 4, 3)], "sequence", 30, "logits of"),
    "series": (Series, lambda: [torch.randn(4, 3, 150)], "sequence", 38, "logits of"),
    "plain series": (lambda: Series(1), lambda: [torch.randn(4, 150)], "sequence", 38, "logits of"),
    "image": (convolutions, lambda: [torch.randn(3, 3, 50, 62)], "image", 13 * 16, "logits of"),
    "colours last": (
        lambda: After(convolutions(), before=lambda x: x.permute(0, 3, 1, 2) / 255),
        lambda: [torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8)],
        *("image", 256, "logits of"),
    ),
    "bag": (Bag, lambda: [torch.randn(13, 20)], "set", 13, "one logit"),
    "bag of one": (BagOfOne, lambda: [torch.randn(1, 13, 20)], "set", 13, "one probability"),
    "segmenter": (Segmenter, lambda: [clouds()], "points", 64, "for each element"),
    "classes first": (lambda: After(Segmenter(), lambda x: x.mT), lambda: [clouds()], "points", 64, "for each element"),
    "one cloud": (Segmenter, lambda: [clouds()[0]], "points", 64, "for each element"),
    "graph": (Graph, graphs, "graph", 14, "logits of"),
}
