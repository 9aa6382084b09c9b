"""The checkpoint format: one safetensors file, with a `ModelCard` as JSON in its metadata.

Format 2 adds the detectors: their description is a second entry of the metadata, and their tensors
lie beside the weights. A file of format 1 has none, and its model is flagged by focus alone.
"""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
from pydantic import BaseModel, Field, InstanceOf, ValidationError
from pydantic.json_schema import SkipJsonSchema
from torch import Tensor, nn

from focuskit.modality.recipe import Recipe
from focuskit.network.weights import check_fit
from focuskit.support.errors import unreadable
from focuskit.support.files import atomic
from focuskit.verdict.detector import KINDS
from focuskit.verdict.detectors import Surprise
from focuskit.verdict.judge import Judge
from focuskit.verdict.panel import Panel
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import CalibratedRule, Rule
from focuskit.verdict.storage import StoredPanel, restore_panel, store_panel

VERSION = 2
_KEY = "focuskit"
_PANEL_KEY = "focuskit.detectors"
_PREFIX = f"{_PANEL_KEY}."


class ModelCard(BaseModel):
    """What is needed, beside the weights, to rebuild a model and use it rightly.

    Attributes:
        arguments: for the architecture, beside the number of classes.
        classes_assumed: the weights came without class names, and `classes` is a guess from their number.
        layer: where features are read, if not at the architecture's own place.
        convention: the input the model expects, in the modality's own terms.
        influence: the provider it is used with by default, as is `policy`.
        profiles: by influence provider.
        evidence: what `calibrate` found when it chose the policy.
        panel: the fitted detectors, which serve every influence. It is no part of the card's JSON.
    """

    version: Literal[1, 2] = 2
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
    evidence: dict[str, Any] | None = None
    panel: SkipJsonSchema[InstanceOf[Panel] | None] = Field(default=None, exclude=True, repr=False)

    def judge(self, influence: str, rule: Rule | None = None) -> Judge:
        """The judge for this influence. It says nothing if the influence has no profile."""
        return Judge(self.profiles.get(influence), rule or CalibratedRule(), self.panel)

    def keep(self, judge: Judge) -> None:
        """Put a fitted judge's profile and detectors on the card. The profiles of other influences stay."""
        if judge.panel is not self.panel:
            self.profiles.pop(Surprise.kind, None)  # it was measured with the former detectors
        self.panel = judge.panel
        if judge.profile is not None:
            self.profiles[judge.profile.influence] = judge.profile

    def use_layer(self, layer: str | None) -> str | None:
        """The layer to read: the one asked for, or else the card's. Another layer's calibration is dropped."""
        if layer not in (None, self.layer):
            self.layer, self.profiles, self.panel = layer, {}, None
        return self.layer


def write_checkpoint(path: Path, module: nn.Module, card: ModelCard) -> None:
    """Store the module's weights and its card, in the newest format."""
    weights = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in module.state_dict().items()}
    write_tensors(path, weights, card)


def write_tensors(path: Path, weights: dict[str, Tensor], card: ModelCard) -> None:
    """Store these weights as they are, with the card and its detectors."""
    metadata = {_KEY: card.model_copy(update={"version": VERSION}).model_dump_json()}
    if card.panel is not None:
        stored, tensors = store_panel(card.panel)
        metadata[_PANEL_KEY] = stored.model_dump_json()
        weights = weights | {_PREFIX + name: tensor for name, tensor in tensors.items()}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(weights, metadata))


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], ModelCard] | None:
    """The weights and the card, or None if the file is not a focuskit checkpoint."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except safetensors.SafetensorError:
        return None
    if _KEY not in metadata:
        return None
    try:
        card = ModelCard.model_validate_json(metadata[_KEY])
        stored = StoredPanel.model_validate_json(metadata[_PANEL_KEY]) if _PANEL_KEY in metadata else None
    except ValidationError as error:
        raise unreadable(path, error) from None
    weights = safetensors.torch.load_file(path)
    if stored is not None:
        if any(each.kind not in KINDS for each in stored.detectors):
            for point in (*entry_points(group="focuskit.trials"), *entry_points(group="focuskit.modalities")):
                point.load()  # this is where installed packages define their own detectors
        tensors = {name.removeprefix(_PREFIX): weights.pop(name) for name in list(weights) if name.startswith(_PREFIX)}
        card.panel = restore_panel(stored, tensors, path)
    return weights, card


def load_weights(module: nn.Module, weights: dict[str, Tensor], source: object) -> None:
    """Load all the weights, or none and say which keys differ."""
    check_fit(weights, module.state_dict(), f"{source} does not fit {type(module).__name__}")
    module.load_state_dict(weights)
