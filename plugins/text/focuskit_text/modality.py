"""Text as a focuskit modality."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.inputs import Input
from focuskit.modality import Modality, Model
from focuskit.modality.checkpoint import ModelCard
from focuskit.modality.pretrained import repository, with_shipped_calibration
from focuskit.modality.recipe import Recipe
from focuskit.network import Network
from focuskit.support.errors import FocuskitError
from focuskit.verdict.detector import Detector
from focuskit.verdict.detectors import Dissent, Novelty, Standout, Surprise
from focuskit.view import Tokens
from focuskit_text import hub
from focuskit_text.data import open_sentences, read_texts
from focuskit_text.models import ATTENTION, CHANGE
from focuskit_text.tokens import Vocabulary

ARCHITECTURES = {"distilbert": hub.architecture}
CALIBRATIONS = Path(__file__).parent / "calibrations"
RECIPES = {"default": Recipe(epochs=3, learning_rate=5e-5, smoothing=0.05, steps=("refocus:0.8:1",), policy="none")}


class Texts(Modality):
    """An element is a token. The card holds the tokenizer, so a checkpoint needs no other file."""

    name = "text"
    architectures = ARCHITECTURES
    recipes = RECIPES
    calibration_shares = (1.0,)  # texts vary in length by themselves, and a thinned one is no clean text

    @property
    def detectors(self) -> list[Detector]:  # type: ignore[override]
        """Single tokens show far more damage to a text than its pooled features do, so they count for more."""
        layers = self.model.network.layers() if self.model else []
        if ATTENTION not in layers:
            return [Surprise(layer, weight=8.0) for layer in layers[:1]]
        return [
            Surprise(layers[0], weight=8.0),
            Surprise(CHANGE, weight=8.0),
            Standout(ATTENTION, weight=8.0),
            Dissent(layers[0], weight=4.0),
            *(Novelty(layer, weight=0.0) for layer in (CHANGE, ATTENTION)),
        ]

    def vocabulary(self) -> Vocabulary:
        """The model's tokenizer or, before there is a model, that of the body to fine-tune."""
        return Vocabulary(**self.card.convention) if self.card else hub.vocabulary(hub.BODY)

    def open_data(self, name: str) -> Dataset | None:
        return open_sentences(Path(name), self.vocabulary, self.card.classes if self.card else ())

    def open_foreign(self, name: str, layer: str | None) -> Model | None:
        source = repository(name, hub.MODELS)
        if not source or not hub.holds_text_model(source):
            return None
        vocabulary = hub.vocabulary(source)
        module = hub.load(source, vocabulary, layer)
        card = ModelCard(
            modality=self.name,
            architecture="distilbert",
            arguments=module.arguments,
            classes=[label for _, label in sorted(module.model.config.id2label.items())],
            convention=asdict(vocabulary),
            policy="auto",
        )
        return Model(name, Network(module), with_shipped_calibration(card, CALIBRATIONS, source, hub.MODELS), self)

    def convention(self, samples: Samples) -> dict[str, Any]:
        return asdict(self.vocabulary())

    def read_input(self, path: Path, card: ModelCard, seed: int = 0) -> list[Input]:
        texts = read_texts(path)
        if not texts:
            raise FocuskitError(f"{path} holds no text")
        vocabulary = Vocabulary(**card.convention)
        return [Input(vocabulary.encode(text), name=str(number)) for number, text in texts.items()]

    def view(self, elements: Tensor, mask: Tensor, model: Model) -> Tokens:
        return Tokens(tokens=Vocabulary(**model.card.convention).pieces(elements[mask]))
