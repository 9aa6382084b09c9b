"""Images as a focuskit modality."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.inputs import Input
from focuskit.modality import Modality, Model
from focuskit.modality.checkpoint import ModelCard
from focuskit.modality.factory import Made
from focuskit.modality.pretrained import repository, with_shipped_calibration
from focuskit.modality.recipe import Recipe
from focuskit.network import Network
from focuskit.view import Picture
from focuskit_image import foreign, hub
from focuskit_image.data import open_photos
from focuskit_image.patches import Framing, to_pixels

ARCHITECTURES = {name: partial(hub.architecture, name) for name in hub.MODELS}
CALIBRATIONS = Path(__file__).parent / "calibrations"
RECIPES = {
    "default": Recipe(
        epochs=10, learning_rate=1e-4, smoothing=0.1, steps=("refocus:0.6:1",), influence="feature-sum", policy="none"
    )
}


class Images(Modality):
    """An element is a square patch of a photo."""

    name = "image"
    architectures = ARCHITECTURES
    recipes = RECIPES
    calibration_shares = (1.0,)  # every photo has all its patches

    @property
    def framing(self) -> Framing:
        """How the model wants photos cut."""
        return Framing(**self.card.convention) if self.card else Framing()

    def open_data(self, name: str) -> Dataset | None:
        return open_photos(Path(name), self.framing, self.card.classes if self.card else ())

    def open_foreign(self, name: str, layer: str | None) -> Model | None:
        source = repository(name, hub.MODELS)
        family = hub.family(source) if source else None
        if not source or not family:
            return None
        module = hub.load(source, layer)
        card = ModelCard(
            modality=self.name,
            architecture="vit" if family == "vit" else "resnet18",
            arguments=module.arguments,
            classes=hub.class_names(module),
            convention=asdict(module.framing),
            influence="feature-sum",
            policy="auto",
        )
        return Model(name, Network(module), with_shipped_calibration(card, CALIBRATIONS, source, hub.MODELS), self)

    def adopt(self, made: Made) -> Model | None:
        return foreign.adopt(made, self)

    def convention(self, samples: Samples) -> dict[str, Any]:
        return asdict(self.framing)

    def read_input(self, path: Path, card: ModelCard, seed: int = 0) -> Input:
        return Input(Framing(**card.convention).read(path))

    def view(self, elements: Tensor, mask: Tensor, model: Model) -> Picture:
        pixels = to_pixels(elements[None])[0].permute(1, 2, 0) / 255
        side = len(pixels) // elements.shape[-1]
        return Picture.of(pixels.numpy(), (side, side), mask.numpy())
