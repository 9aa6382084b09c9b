"""Photos as patches: `(N, 3, P, P)` bytes, row by row over a square."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")


def to_patches(pixels: Tensor, patch: int) -> Tensor:
    """`(B, C, S, S)` to `(B, N, C, P, P)`."""
    return pixels.unfold(2, patch, patch).unfold(3, patch, patch).flatten(2, 3).transpose(1, 2).contiguous()


def to_pixels(patches: Tensor) -> Tensor:
    """`(B, N, C, P, P)` to `(B, C, S, S)`."""
    side = math.isqrt(patches.shape[1])
    return patches.unflatten(1, (side, side)).permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)


@dataclass(frozen=True)
class Framing:
    """The central square, `crop` of the shorter side, is scaled to `size` pixels and cut into patches."""

    size: int = 224
    patch: int = 16
    crop: float = 0.875

    def read(self, path: Path) -> Tensor:
        """A photo's patches, upright by its EXIF tag, with transparency on white."""
        from PIL import Image, ImageOps

        try:
            with Image.open(path) as stored:
                photo = ImageOps.exif_transpose(stored)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise FocuskitError(f"cannot read {path} as an image: {error}") from None
        if photo.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
            photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
        if photo.has_transparency_data:
            photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
        side = min(photo.size) * self.crop
        left, top = (photo.width - side) / 2, (photo.height - side) / 2
        box = (left, top, left + side, top + side)
        square = photo.convert("RGB").resize((self.size, self.size), Image.Resampling.BICUBIC, box)
        return to_patches(torch.from_numpy(np.array(square)).permute(2, 0, 1)[None], self.patch)[0]
