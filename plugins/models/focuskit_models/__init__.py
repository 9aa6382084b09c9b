"""The checkpoints that `--model dgcnn`, `--model dgcnn-refocused` and `--model hardened` open."""

from pathlib import Path

_FOLDER = Path(__file__).parent

DGCNN = _FOLDER / "dgcnn.safetensors"
DGCNN_REFOCUSED = _FOLDER / "dgcnn-refocused.safetensors"
HARDENED = _FOLDER / "hardened.safetensors"
