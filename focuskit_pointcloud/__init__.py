"""focuskit for 3D point clouds."""

from pathlib import Path

from torch import nn

from focuskit.loading import open_model


def load_model(name_or_path: str | Path = "default", device: str = "cpu") -> nn.Module:
    """A shipped model or a checkpoint, as a module in eval mode from `(B, N, 3)` to logits."""
    return open_model(name_or_path, device).network.module
