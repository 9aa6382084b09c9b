"""A network for series, and one for bags."""

from torch import nn


def series_net(classes):
    """Convolutions over `(B, 1, L)`, and a mean over time."""
    sizes = [(1, 32, 9, 1), (32, 64, 5, 2), (64, 32, 3, 2)]
    blocks = [nn.Sequential(nn.Conv1d(a, b, k, s, k // 2), nn.BatchNorm1d(b), nn.ReLU()) for a, b, k, s in sizes]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(32, classes))


class BagAttention(nn.Module):
    """Gated attention over one bag `(N, D)` (Ilse et al., 2018). It gives one logit."""

    def __init__(self, features):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Dropout(0.3))
        self.value, self.gate, self.weight = nn.Linear(64, 16), nn.Linear(64, 16), nn.Linear(16, 1)
        self.head = nn.Linear(64, 1)

    def forward(self, bag):
        rows = self.encoder(bag)
        attention = self.weight(self.value(rows).tanh() * self.gate(rows).sigmoid()).softmax(dim=0)
        return self.head((attention * rows).sum(dim=0))
