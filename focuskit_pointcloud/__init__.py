"""focuskit for 3D point clouds. Importing it loads no torch, so that its commands start quickly."""

from pathlib import Path
from typing import Any

import focuskit


def load_model(name_or_path: str | Path = "default", device: str = "cpu") -> Any:
    """A shipped model or a checkpoint, as an `nn.Module` in eval mode from `(B, N, 3)` to logits."""
    return focuskit.open_model(name_or_path, device).network.as_module()
