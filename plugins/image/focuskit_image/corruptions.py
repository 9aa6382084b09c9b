"""Damage to photos. A square lies at a random place and, unless adversarial, ignores the patch grid."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples
from focuskit_image.patches import to_patches, to_pixels

_SIDES = (0.2, 0.3, 0.4, 0.5, 0.6)  # of the photo's side: 4% to 36% of its area
_NOISE = (0.08, 0.12, 0.18, 0.26, 0.38)  # standard deviations, as in ImageNet-C

Filling = Callable[[Tensor, int, np.random.Generator], Tensor]
"""From photos `(B, 3, S, S)`, the squares `(B, 3, side, side)` to put on them."""


def _square(filling: Filling) -> Corruption:
    def corrupt(samples: Samples, level: int, random: np.random.Generator) -> Samples:
        pixels = to_pixels(samples.elements).clone()
        side = round(_SIDES[level - 1] * pixels.shape[-1])
        corners = random.integers(0, pixels.shape[-1] - side + 1, (len(pixels), 1, 2))
        return _pasted(samples, pixels, filling(pixels, side, random), corners)

    return corrupt


def _other_photo(pixels: Tensor, side: int, random: np.random.Generator) -> Tensor:
    """The photo half the set further on, shrunk; in a set sorted by class, that is of another class."""
    others = pixels.roll(len(pixels) // 2, dims=0)
    return torch.nn.functional.interpolate(others, (side, side), mode="bilinear", antialias=True)


def _confetti(pixels: Tensor, side: int, random: np.random.Generator) -> Tensor:
    """Saturated random colours in cells of 4 pixels, like a printed sticker."""
    cells = torch.from_numpy(random.integers(0, 2, (len(pixels), 3, side, side), dtype=np.uint8) * 255)
    index = torch.arange(side) // 4
    return cells[:, :, index][..., index]


def _black(pixels: Tensor, side: int, random: np.random.Generator) -> Tensor:
    return pixels.new_zeros(len(pixels), 3, side, side)


def adversarial(samples: Samples, level: int, random: np.random.Generator) -> Samples:
    """`level` copies of a 48-pixel square that was fitted to draw `vit` and `resnet18` to "toaster"."""
    from PIL import Image

    pixels, patch = to_pixels(samples.elements).clone(), samples.elements.shape[-1]
    size = pixels.shape[-1]
    with Image.open(Path(__file__).with_name("adversarial.png")) as stored:
        square = torch.from_numpy(np.array(stored)).permute(2, 0, 1)[:, :size, :size]
    side = square.shape[-1]
    corners = patch * random.integers(0, (size - side) // patch + 1, (len(pixels), level, 2))
    return _pasted(samples, pixels, square.expand(len(pixels), -1, -1, -1), corners)


def _pasted(samples: Samples, pixels: Tensor, squares: Tensor, corners: np.ndarray) -> Samples:
    """Each photo with its square at each of its top left corners, `(B, copies, 2)`."""
    patch, side = samples.elements.shape[-1], squares.shape[-1]
    covered = torch.zeros_like(pixels[:, :1])
    for at, square in enumerate(squares):
        for top, left in corners[at]:
            pixels[at, :, top : top + side, left : left + side] = square
            covered[at, :, top : top + side, left : left + side] = 1
    damaged = to_patches(covered, patch).flatten(2).amax(dim=2).bool()
    return Samples(to_patches(pixels, patch), samples.labels, samples.mask, damaged)


def noise(samples: Samples, level: int, random: np.random.Generator) -> Samples:
    """Gaussian noise on every pixel."""
    noisy = samples.elements.clone()
    for photo in noisy:
        added = torch.from_numpy(random.standard_normal(photo.shape, np.float32)) * (255 * _NOISE[level - 1])
        photo.copy_((photo + added).round().clamp(0, 255))
    return Samples(noisy, samples.labels, samples.mask)


CORRUPTIONS: dict[str, Corruption] = {
    "adversarial": adversarial,
    "paste": _square(_other_photo),
    "sticker": _square(_confetti),
    "occlusion": _square(_black),
    "noise": noise,
}
