"""Damage to sound. Loudness is relative to each clip's own, and places ignore the frame grid."""

from collections.abc import Callable

import numpy as np
import torch

from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples
from focuskit_audio.frames import FRAME, RATE

_SIGNAL_TO_NOISE_DB = (30, 25, 20, 15, 10)

Edit = Callable[[np.ndarray, int, np.random.Generator], None]
"""Changes a wave in place, at a level."""


def _corruption(edit: Edit, localised: bool = True) -> Corruption:
    def corrupt(samples: Samples, level: int, random: np.random.Generator) -> Samples:
        elements = samples.elements.clone()
        for frames, valid in zip(elements, samples.valid, strict=True):
            wave = frames[valid].flatten().numpy()
            edit(wave, level, random)
            frames[valid] = torch.from_numpy(wave).view(-1, FRAME)
        damaged = (elements != samples.elements).any(dim=2) if localised else None
        return Samples(elements, samples.labels, samples.mask, damaged)

    return corrupt


def _stretch(wave: np.ndarray, length: float, random: np.random.Generator) -> np.ndarray:
    """A view of that many samples, at a random place."""
    count = int(np.clip(length, 1, len(wave)))
    start = random.integers(len(wave) - count + 1)
    return wave[start : start + count]


def clicks(wave: np.ndarray, level: int, random: np.random.Generator) -> None:
    """`2 level` decaying clicks of 2 ms, at twice the clip's peak."""
    peak = np.abs(wave).max()
    for _ in range(2 * level):
        part = _stretch(wave, 0.002 * RATE, random)
        part += 2 * peak * random.choice([-1, 1], len(part)) * np.exp(-np.arange(len(part)) / 4)


def burst(wave: np.ndarray, level: int, random: np.random.Generator) -> None:
    """White noise at the clip's peak amplitude over `8 level` percent of it."""
    part = _stretch(wave, 0.08 * level * len(wave), random)
    part += np.abs(wave).max() * random.uniform(-1, 1, len(part))


def beep(wave: np.ndarray, level: int, random: np.random.Generator) -> None:
    """A tone of 300 to 3,000 Hz at the clip's peak amplitude over `8 level` percent of it."""
    part = _stretch(wave, 0.08 * level * len(wave), random)
    part += np.abs(wave).max() * np.sin(2 * np.pi * random.uniform(300, 3000) / RATE * np.arange(len(part)))


def dropout(wave: np.ndarray, level: int, random: np.random.Generator) -> None:
    """Silence over `8 level` percent of the clip."""
    _stretch(wave, 0.08 * level * len(wave), random)[:] = 0


def noise(wave: np.ndarray, level: int, random: np.random.Generator) -> None:
    """White noise throughout."""
    wave += wave.std() * 10 ** (-_SIGNAL_TO_NOISE_DB[level - 1] / 20) * random.standard_normal(len(wave))


CORRUPTIONS = {edit.__name__: _corruption(edit, edit is not noise) for edit in (clicks, burst, beep, dropout, noise)}
