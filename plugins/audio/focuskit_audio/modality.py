"""Audio as a focuskit modality."""

from pathlib import Path
from typing import Any

from torch import Tensor

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.inputs import Input
from focuskit.modality import Modality, Model
from focuskit.modality.checkpoint import ModelCard
from focuskit.modality.recipe import Recipe
from focuskit.view import Spectrogram
from focuskit_audio.data import open_clips
from focuskit_audio.edits import DropStretch
from focuskit_audio.frames import FRAME, RATE, log_spectra, read_frames
from focuskit_audio.models import FrameNet

ARCHITECTURES = {"frame-net": FrameNet}
SHIPPED = {"digits": Path(__file__).parent / "weights" / "digits.safetensors"}
POLICIES = {"stretch": DropStretch}
RECIPES = {
    "default": Recipe(
        epochs=40, learning_rate=3e-3, smoothing=0.1, steps=("refocus:0.5:1",), policy="none", validation=0.15
    )
}


class Sounds(Modality):
    """An element is a frame of the waveform."""

    name = "audio"
    architectures = ARCHITECTURES
    shipped = SHIPPED
    recipes = RECIPES
    policies = POLICIES
    calibration_shares = (1.0,)  # clips vary in length by themselves, and gaps would change their focus

    def open_data(self, name: str) -> Dataset | None:
        return open_clips(Path(name), self.card.classes if self.card else ())

    def convention(self, samples: Samples) -> dict[str, Any]:
        return {"rate": RATE, "frame": FRAME}

    def read_input(self, path: Path, card: ModelCard, seed: int = 0) -> Input:
        return Input(read_frames(path))

    def view(self, elements: Tensor, mask: Tensor, model: Model) -> Spectrogram:
        return Spectrogram.of(log_spectra(elements[None], mask[None])[0, mask].numpy())
