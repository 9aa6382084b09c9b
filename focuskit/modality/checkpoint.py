"""The checkpoint format: one safetensors file, with a `ModelCard` as JSON in its metadata."""

from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
from pydantic import BaseModel, ValidationError
from torch import Tensor, nn

from focuskit.modality.recipe import Recipe
from focuskit.network.weights import check_fit
from focuskit.support.errors import unreadable
from focuskit.support.files import atomic
from focuskit.verdict.profile import FocusProfile

_KEY = "focuskit"


class ModelCard(BaseModel):
    """What is needed, beside the weights, to rebuild a model and use it rightly.

    Attributes:
        arguments: for the architecture, beside the number of classes.
        classes_assumed: the weights came without class names, and `classes` is a guess from their number.
        layer: where features are read, if not at the architecture's own place.
        convention: the input the model expects, in the modality's own terms.
        influence: the provider it is used with by default, as is `policy`.
        profiles: by influence provider.
    """

    version: Literal[1] = 1
    modality: str
    architecture: str
    arguments: dict[str, Any] = {}
    classes: list[str]
    classes_assumed: bool = False
    layer: str | None = None
    convention: dict[str, Any] = {}
    influence: str = "argmax"
    policy: str = "adaptive"
    trained_on: str | None = None
    recipe: Recipe | None = None
    profiles: dict[str, FocusProfile] = {}

    def use_layer(self, layer: str | None) -> str | None:
        """The layer to read: the one asked for, or else the card's. Profiles of another layer are dropped."""
        if layer not in (None, self.layer):
            self.layer, self.profiles = layer, {}
        return self.layer


def write_checkpoint(path: Path, module: nn.Module, card: ModelCard) -> None:
    """Store the module's weights and its card."""
    weights = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in module.state_dict().items()}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(weights, {_KEY: card.model_dump_json()}))


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], ModelCard] | None:
    """The weights and the card, or None if the file is not a focuskit checkpoint."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_KEY)
    except safetensors.SafetensorError:
        return None
    if text is None:
        return None
    try:
        card = ModelCard.model_validate_json(text)
    except ValidationError as error:
        raise unreadable(path, error) from None
    return safetensors.torch.load_file(path), card


def load_weights(module: nn.Module, weights: dict[str, Tensor], source: object) -> None:
    """Load all the weights, or none and say which keys differ."""
    check_fit(weights, module.state_dict(), f"{source} does not fit {type(module).__name__}")
    module.load_state_dict(weights)
