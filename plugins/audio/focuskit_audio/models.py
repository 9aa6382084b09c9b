"""A small classifier of frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import full_mask
from focuskit_audio.frames import FRAME, log_spectra


class FrameNet(nn.Module):
    """Each frame's log spectrum, convolutions over time, and a maximum over frames.

    A dropped frame leaves a gap that the convolutions see as padding.
    """

    min_elements = 4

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
        return self.logits_and_features(frames, mask)[0]

    def logits_and_features(self, frames: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        mask = full_mask(frames, mask)
        size, used = mask.shape[1], int(mask.any(dim=0).nonzero().max()) + 1  # most clips are far from the longest
        valid = mask[:, :used, None]
        hidden = functional.gelu(self.spectrum(log_spectra(frames[:, :used], mask[:, :used]) / 4 + 1))
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            hidden = hidden + functional.gelu(convolution((norm(hidden) * valid).mT).mT)
        features = self.features(hidden)
        logits = self.head(features.masked_fill(~valid, -torch.inf).amax(dim=1))
        return logits, functional.pad(features, (0, 0, 0, size - used))
