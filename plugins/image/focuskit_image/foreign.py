"""Photos for a user's own module from `--model package:factory`, such as one of timm or torchvision."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn

from focuskit.data.batch import along
from focuskit.modality import Modality, Model
from focuskit.modality.factory import Made
from focuskit.support.errors import FocuskitError
from focuskit_image.models import Standardise
from focuskit_image.patches import Framing, to_pixels

_IMAGENET = {
    "input_size": (3, 224, 224),
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
    "crop_pct": 0.875,
}


class OnPatches(nn.Module):
    """From patches `(B, N, 3, P, P)` of bytes to what `model` gives for the standardised photo.

    A dropped patch gets the mean colour of the training data.
    """

    element_kind, embedding_layer = "image", "standardise"

    def __init__(self, model: nn.Module, framing: Framing, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.model, self.standardise = model, Standardise(mean, std)
        self.element_grid = (framing.size // framing.patch,) * 2

    def forward(self, patches: Tensor, mask: Tensor) -> Any:
        pixels = to_pixels(self.standardise(patches) * along(mask, patches))
        return self.model(pixels.to(next(self.model.parameters(), pixels).dtype))


def adopt(made: Made, modality: Modality) -> Model | None:
    """A model around the module, if its library or the user says how it wants photos."""
    known = getattr(made.module, "pretrained_cfg", None)
    from_torchvision = any(kind.__module__.startswith("torchvision.models") for kind in type(made.module).__mro__)
    if made.settings.get("input", "image" if known or from_torchvision or made.stored else None) != "image":
        return None
    wanted: dict[str, Any] = _IMAGENET | {key: known[key] for key in _IMAGENET if known and known.get(key)}
    stored = made.stored.arguments if made.stored else {}
    [size] = _numbers(made, "size", 1) or [stored.get("size", wanted["input_size"][-1])]
    mean, std = (_numbers(made, key, 3) or stored.get(key, wanted[key]) for key in ("mean", "std"))
    if size != int(size) or not 4 <= size <= 4096 or min(std) <= 0:
        raise FocuskitError(f"size has to be a whole number from 4 to 4096, and std above 0; got {size:g} and {std}")
    framing = Framing(int(size), _patch(made.module, int(size)), min(1.0, wanted["crop_pct"]))
    module = OnPatches(made.module, framing, mean, std).to(made.network().device)
    layer = made.layer and (made.layer if made.layer.startswith(("model.", "op:")) else f"model.{made.layer}")
    network = made.network(module, layer, element_axis=1)
    shape = (2, (framing.size // framing.patch) ** 2, 3, framing.patch, framing.patch)
    network.split(torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0)))
    influence = "feature-sum" if network.default_influence == "argmax" else network.default_influence
    card = made.card(modality.name, list(map(str, range(network.classes or 0))), influence=influence)
    card.convention = asdict(framing)
    card.arguments |= {"size": framing.size, "mean": list(mean), "std": list(std)}
    return Model(made.name, network, card, modality)


def _numbers(made: Made, key: str, count: int) -> list[float] | None:
    """A setting's numbers, with slashes between them. One stands for all."""
    if key not in made.settings:
        return None
    try:
        numbers = [float(word) for word in made.settings[key].split("/")]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, count) or not torch.tensor(numbers).isfinite().all():
        raise FocuskitError(f"cannot read {key}={made.settings[key]}; expected one number, or one a colour as 1/2/3")
    return numbers * (count // len(numbers))


def _patch(module: nn.Module, size: int) -> int:
    """A transformer's own patch size, or else the divisor of the size that comes nearest to 14 patches a side."""
    stem = next((part for part in module.modules() if isinstance(part, nn.Conv2d)), None)
    if (
        stem is not None
        and stem.kernel_size == stem.stride
        and size / 28 < stem.stride[0]
        and not size % stem.stride[0]
    ):
        return stem.stride[0]
    return min((side for side in range(1, size // 2 + 1) if not size % side), key=lambda side: abs(side - size / 14))
