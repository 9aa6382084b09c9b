"""Sound as frames `(N, 128)`: mono at 8 kHz, 16 ms each. They do not overlap, so damage stays in its frame."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError

RATE = 8000
FRAME = 128
MOST_SECONDS = 60
SUFFIXES = (".wav", ".flac", ".ogg", ".mp3", ".aiff")

_FLOOR = 1e-4  # of the median frame's power: the quietest thing a model hears


def to_frames(wave: np.ndarray, rate: int) -> Tensor:
    """Samples `(T,)` or `(T, channels)` at any rate. What is left after the last whole frame is dropped."""
    mono = wave.reshape(len(wave), -1).mean(axis=1)
    if rate != RATE:
        from scipy.signal import resample_poly

        mono = resample_poly(mono, RATE, rate)
    return torch.from_numpy(mono[: len(mono) // FRAME * FRAME]).float().view(-1, FRAME)


def read_frames(source: Path | BinaryIO, name: object = None) -> Tensor:
    """The frames of a sound file."""
    import soundfile

    name = name or source
    try:
        with soundfile.SoundFile(source) as file:
            seconds = file.frames / file.samplerate
            if not FRAME / RATE <= seconds <= MOST_SECONDS:
                raise FocuskitError(
                    f"{name} lasts {seconds:.3f} s; a clip must last {FRAME / RATE} to {MOST_SECONDS} s"
                )
            wave, rate = file.read(dtype="float32"), file.samplerate
    except soundfile.LibsndfileError as error:
        raise FocuskitError(f"cannot read {name} as sound: {error.error_string}") from None
    if not np.isfinite(wave).all():
        raise FocuskitError(f"{name} holds NaN or infinite values")
    return to_frames(wave, rate)


def log_spectra(frames: Tensor, mask: Tensor) -> Tensor:
    """The logarithm of `power_spectra`."""
    return power_spectra(frames, mask).log()


def log_bands(power: Tensor, count: int) -> Tensor:
    """The logarithm `(B, N, count)` of the mean power in equally wide bands, from `power_spectra`."""
    width = (power.shape[2] - 1) // count
    bands = torch.eye(count, dtype=power.dtype, device=power.device).repeat_interleave(width, dim=0) / width
    return (power[..., 1:] @ bands).log()


def power_spectra(frames: Tensor, mask: Tensor) -> Tensor:
    """`(B, N, 65)`, relative to the median valid frame: volume does not matter, and a click sets no scale."""
    window = torch.hann_window(FRAME, device=frames.device).sqrt()
    power = torch.view_as_real(torch.fft.rfft(frames * window)).square().sum(dim=3)
    loudness = power.detach().mean(dim=2)
    typical = loudness.masked_fill(~mask | (loudness == 0), torch.nan).nanmedian(dim=1).values.nan_to_num(1.0)
    return power / typical[:, None, None] + _FLOOR
