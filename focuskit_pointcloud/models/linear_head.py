"""One linear layer in place of a classifier's own head, which few examples are enough to fit."""

from torch import Tensor, nn

from focuskit_pointcloud.models.base import PointClassifier


class LinearHead(nn.Module):
    """Pooled features `(B, C)`, or those of regions `(B, R, C)`, to logits."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, classes)

    def each(self, pooled: Tensor) -> Tensor:
        """The logits as one voter's, `(B, 1, classes)`, since the layer is fitted to the regions' mean."""
        return self(pooled)[:, None]

    def forward(self, pooled: Tensor) -> Tensor:
        return self.linear(pooled.mean(dim=1) if pooled.ndim == 3 else pooled)


def with_linear_head(module: nn.Module, classes: int) -> nn.Module:
    """The classifier, with its head replaced."""
    assert isinstance(module, PointClassifier)
    first = next(layer for layer in module.head.modules() if isinstance(layer, nn.Linear))
    module.head = LinearHead(first.in_features, classes)
    return module
