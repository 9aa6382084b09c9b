"""A small classifier of frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import full_mask
from focuskit_audio.frames import FRAME, log_bands, power_spectra


class FrameNet(nn.Module):
    """Each frame's log spectrum, convolutions over time, and a maximum over frames.

    A dropped frame leaves a gap that the convolutions see as padding.
    """

    element_kind = "sequence"
    layer_names = ("changes", "context")
    min_elements = 4
    any_length = True

    def __init__(self, num_classes: int, width: int = 96, channels: int = 256, blocks: int = 2) -> None:
        super().__init__()
        self.spectrum = nn.Linear(FRAME // 2 + 1, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(blocks))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding="same", dilation=2**at) for at in range(blocks)
        )
        self.features = nn.Linear(width, channels)
        self.head = nn.Sequential(nn.LayerNorm(channels), nn.Dropout(0.2), nn.Linear(channels, num_classes))

    def forward(self, frames: Tensor, mask: Tensor | None = None) -> Tensor:
        return self._run(frames, full_mask(frames, mask))[0]

    def logits_and_features(self, frames: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        logits, _, _, features = self._run(frames, full_mask(frames, mask))
        return logits, _lengthened(features, frames)

    def logits_and_layers(self, frames: Tensor, mask: Tensor | None = None) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, and two views `(B, N, C)` of each frame beside its features.

        `changes` is its level in 16 bands with the step from the valid frame before it,
        and `context` is what the convolutions make of it.
        """
        mask = full_mask(frames, mask)
        logits, power, hidden, features = self._run(frames, mask)
        fine = log_bands(power, 16)
        changes = torch.cat([fine, fine - _before(fine, mask[:, : power.shape[1]])], dim=2)
        layers = {"changes": changes, "context": hidden, "features": features}
        return logits, {name: _lengthened(layer, frames) for name, layer in layers.items()}

    def _run(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The logits, and the power, hidden state and features of the frames up to the last valid one."""
        used = int(mask.any(dim=0).nonzero().max()) + 1  # most clips are far from the longest
        valid, power = mask[:, :used, None], power_spectra(frames[:, :used], mask[:, :used])
        hidden = functional.gelu(self.spectrum(power.log() / 4 + 1))
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            hidden = hidden + functional.gelu(convolution((norm(hidden) * valid).mT).mT)
        features = self.features(hidden)
        return self.head(features.masked_fill(~valid, -torch.inf).amax(dim=1)), power, hidden, features


def _lengthened(layer: Tensor, frames: Tensor) -> Tensor:
    missing = frames.shape[1] - layer.shape[1]
    return torch.cat([layer, layer.new_zeros(len(layer), missing, layer.shape[2])], dim=1) if missing else layer


def _before(rows: Tensor, mask: Tensor) -> Tensor:
    """For each row of `(B, N, C)`, the last valid row before it, or itself if there is none."""
    places = torch.arange(mask.shape[1], device=mask.device)
    latest = functional.pad(places.where(mask, -1).cummax(dim=1).values[:, :-1], (1, 0), value=-1)
    starts = mask.shape[1] * torch.arange(len(mask), device=mask.device)[:, None]
    return rows.flatten(0, 1).index_select(0, (starts + latest.where(latest >= 0, places)).flatten()).view_as(rows)
