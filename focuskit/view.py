"""Samples as plain data that a report draws.

A modality describes a sample as a `Scene`; `View.of` adds what happened to each element. Arrays are
stored little-endian, in base64.
"""

import base64
import io
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

Packed = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]*={0,2}$")]

MOST_BYTES = 10_000_000  # of views in one result or page
_MEDIAN_SHADE = 0.15
_MOST_PIXELS = 384  # along a side
_HALF_MAX = float(np.finfo(np.float16).max)


class Cloud(BaseModel):
    """Points to rotate: float16 `(N, 3)` with y up, most of them within the unit ball."""

    kind: Literal["cloud"] = "cloud"
    points: Packed

    @classmethod
    def of(cls, points: ArrayLike, up: Literal["x", "y", "z"] = "y", like: ArrayLike | None = None) -> Self:
        """Describe finite coordinates `(N, 3)` in any unit and at any offset. Further columns are ignored.

        The points are centred and scaled as the cloud `like` would be, so that two clouds can be compared.
        """
        xyz = np.asarray(points, float)[:, :3]
        frame = xyz if like is None else np.asarray(like, float)[:, :3]
        centre = np.quantile(frame, [0.02, 0.98], axis=0).mean(axis=0)
        radii = np.linalg.norm(frame - centre, axis=1)
        radius = min(radii.max(), 2 * np.quantile(radii, 0.9)) or 1  # a far outlier must not shrink the shape
        upright = np.roll((xyz - centre) / radius, 1 - "xyz".index(up), axis=1)
        return cls(points=_pack(upright.clip(-_HALF_MAX, _HALF_MAX), "<f2"))


class Picture(BaseModel):
    """A JPEG under a heat map. `cells` is the row-major place of each element in the grid, as uint32."""

    kind: Literal["picture"] = "picture"
    jpeg: Packed
    grid: tuple[int, int]
    cells: Packed

    @classmethod
    def of(cls, pixels: ArrayLike, grid: tuple[int, int], mask: ArrayLike | None = None) -> Self:
        """Describe pixels `(H, W, 3)` or `(H, W)` in [0, 1], cut into `(rows, columns)`, of which `mask` are valid."""
        cells = np.arange(grid[0] * grid[1]) if mask is None else np.flatnonzero(np.asarray(mask))
        return cls(jpeg=_jpeg(np.asarray(pixels, float)), grid=grid, cells=_pack(cells, "<u4"))


class Tokens(BaseModel):
    """Text, with a string per element. The strings are shown as they are, so they bring their own spaces."""

    kind: Literal["tokens"] = "tokens"
    tokens: list[str]


class Spectrogram(BaseModel):
    """A JPEG with the elements from left to right and their channels from the bottom up."""

    kind: Literal["spectrogram"] = "spectrogram"
    jpeg: Packed

    @classmethod
    def of(cls, frames: ArrayLike) -> Self:
        """Describe frames `(N, channels)` on any scale, such as log-mel energies. Higher is darker."""
        values = np.asarray(frames, float).T[::-1]
        return cls(jpeg=_jpeg(1 - (values - values.min()) / (np.ptp(values) or 1)))

    @classmethod
    def of_series(cls, series: ArrayLike) -> Self:
        """Describe a series `(channels, steps)` as a curve for each channel, one below the other."""
        from PIL import Image, ImageDraw

        channels = np.asarray(series, float)
        image = Image.new("L", (_MOST_PIXELS, _MOST_PIXELS), 255)
        across = (np.arange(channels.shape[1]) + 0.5) / channels.shape[1]
        for at, values in enumerate(channels):
            down = (at + 0.95 - 0.9 * (values - values.min()) / (np.ptp(values) or 1)) / len(channels)
            ImageDraw.Draw(image).line((_MOST_PIXELS * np.c_[across, down]).ravel().tolist(), fill=0)
        return cls(jpeg=_jpeg(np.asarray(image) / 255))


Scene = Cloud | Picture | Tokens | Spectrogram


class Segments(BaseModel):
    """The class of each element as int16: the model's answer, the refocused one and, if known, the right one.

    A negative class in `truth` stands for an element without a label.
    """

    plain: Packed
    refocused: Packed
    truth: Packed | None = None


class View(BaseModel):
    """A scene with a byte for each of its elements.

    Attributes:
        influence: from 0 for the sample's least to 255 for its greatest, on a curve that keeps the median pale.
        kept: 1 or 0, as is `damaged` where a corruption's own elements are known.
        segments: the classes of the elements, for a model that gives one to each.
        original: the sample before an attack. Its `kept` is 0 for the elements that the attack dropped.
        shift: how far each element lies from the original, from 0 for not at all to 255 for the farthest.
    """

    scene: Scene = Field(discriminator="kind")
    influence: Packed
    kept: Packed
    damaged: Packed | None = None
    segments: Segments | None = None
    original: "View | None" = None
    shift: Packed | None = None

    @classmethod
    def of(cls, scene: Scene, influence: ArrayLike, kept: ArrayLike, damaged: ArrayLike | None = None) -> Self:
        """Join a scene with arrays `(N,)` over its elements."""
        scores = np.asarray(influence, float)
        shares = (scores - scores.min()) / (np.ptp(scores) or 1)
        power = np.clip(np.log(_MEDIAN_SHADE) / np.log(np.median(shares).clip(0.01, 0.99)), 0.5, 3)
        return cls(
            scene=scene,
            influence=_pack((255 * shares**power).round(), "u1"),
            kept=_pack(kept, "u1"),
            damaged=None if damaged is None else _pack(damaged, "u1"),
        )

    def segmented(self, plain: ArrayLike, refocused: ArrayLike, truth: ArrayLike | None = None) -> Self:
        """Add the class `(N,)` of each element before and after refocusing, and its right class if that is known."""
        right = None if truth is None else _pack(truth, "<i2")
        segments = Segments(plain=_pack(plain, "<i2"), refocused=_pack(refocused, "<i2"), truth=right)
        return self.model_copy(update={"segments": segments})

    def attacked(self, original: "View", distances: ArrayLike) -> Self:
        """Add the view of the sample before an attack, and the distance `(N,)` of each element from that sample."""
        far = np.asarray(distances, float)
        shift = _pack((255 * far / (far.max() or 1)).round(), "u1")
        return self.model_copy(update={"original": original, "shift": shift})

    def damage(self) -> tuple[int, int] | None:
        """How many damaged elements were dropped, and how many there are, if any are known."""
        damaged = _flags(self.damaged or "")
        return (int((damaged & ~_flags(self.kept)).sum()), int(damaged.sum())) if damaged.any() else None

    @property
    def count(self) -> int:
        """The number of elements."""
        return len(_flags(self.kept))

    @property
    def size(self) -> int:
        """The number of bytes that the view takes as JSON."""
        return len(self.model_dump_json().encode())


def _pack(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def _flags(packed: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(packed), np.uint8) > 0


def _jpeg(pixels: np.ndarray) -> str:
    from PIL import Image

    image = Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8))
    image.thumbnail((_MOST_PIXELS, _MOST_PIXELS))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()
