"""Training and storing the small networks that attacks and defenses bring along."""

from collections.abc import Callable, Iterable
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from focuskit.data.samples import Samples
from focuskit.modality.recipe import rate_share
from focuskit.support.errors import FocuskitError
from focuskit.support.files import atomic
from focuskit.support.progress import track


def minimise(
    loss: Callable[[Tensor, Tensor], Tensor],
    weights: Iterable[Tensor],
    samples: Samples,
    steps: int,
    learning_rate: float,
    batch_size: int = 32,
) -> None:
    """Adam on `loss(points, labels)` over random batches, with a short warm-up and a cosine decay."""
    weights = list(weights)
    samples = samples.to(weights[0].device)
    # Clouds of mixed sizes are cut to the smallest.
    points = samples.elements[:, : int(samples.valid.sum(dim=1).min())]
    optimizer = torch.optim.Adam(weights, learning_rate)
    for step in track(range(steps), "training"):
        optimizer.param_groups[0]["lr"] = learning_rate * rate_share((step + 0.5) / steps, warmup=0.05)
        chosen = torch.randperm(len(samples), device=points.device)[:batch_size]
        with torch.enable_grad():
            loss(points[chosen], samples.labels[chosen]).backward(inputs=weights)
        nn.utils.clip_grad_norm_(weights, 5.0)
        optimizer.step()
        optimizer.zero_grad()
    if not all(weight.isfinite().all() for weight in weights):
        raise FocuskitError("the weights became NaN in training")


def save_weights(path: Path, module: nn.Module, half: bool = False) -> None:
    """Store the module's state, in 16 bits if `half`."""
    state = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in module.state_dict().items()}
    if half:
        state = {name: tensor.half() if tensor.is_floating_point() else tensor for name, tensor in state.items()}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(state, {"version": "1"}))
