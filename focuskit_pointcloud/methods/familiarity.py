"""How well a model knows a cloud, which tells an upright one from one that lies on its side."""

import torch
from torch import Tensor

from focuskit.modality import Model

_PER_NAT = 4.0  # chosen on validation clouds, where entropy did better than the probability of the answer


def familiarity(model: Model, clouds: Tensor) -> Tensor:
    """Log-odds `(K,)` for clouds `(K, N, 3)` in the model's convention: the surer the model's answer, the higher."""
    network = model.network
    if clouds.shape[1] < network.min_elements:
        return torch.zeros(len(clouds))
    clouds = clouds.to(network.device)
    mask = torch.ones_like(clouds[..., 0], dtype=torch.bool)
    with network.running():
        probabilities = network.output.probabilities(network.logits(clouds, mask).float())
    entropy = torch.special.entr(probabilities).sum(dim=-1)
    return -_PER_NAT * entropy.reshape(len(clouds), -1).mean(dim=1).cpu()
