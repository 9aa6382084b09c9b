"""How well a model knows a cloud, which tells an upright one from one that lies on its side."""

import torch
from torch import Tensor

from focuskit.modality import Model

_CONFIDENCE = 4.0


def familiarity(model: Model, clouds: Tensor) -> Tensor:
    """Log-odds `(K,)` for clouds `(K, N, 3)` in the model's convention."""
    network = model.network
    if clouds.shape[1] < network.min_elements:
        return torch.zeros(len(clouds))
    clouds = clouds.to(network.device)
    mask = torch.ones_like(clouds[..., 0], dtype=torch.bool)
    with network.running():
        return _CONFIDENCE * network.output.confidence(network.logits(clouds, mask).float(), mask).log().cpu()
