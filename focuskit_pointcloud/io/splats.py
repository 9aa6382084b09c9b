"""The compressed PLY of Gaussian splats that SuperSplat and PlayCanvas write."""

import numpy as np

from focuskit_pointcloud.io.attributes import AXES, Columns
from focuskit_pointcloud.io.scan import check_complete

_CHUNK = 256
_SH_0 = 0.5 / np.sqrt(np.pi)  # the constant spherical harmonic


def unpack(vertices: Columns, chunks: Columns, harmonics: Columns) -> Columns:
    """The columns of an ordinary splat PLY. Packed words hold shares of the ranges that each chunk gives."""
    chunk = np.arange(len(vertices["packed_position"])) // _CHUNK
    check_complete(len(chunks["min_x"]), -(-len(chunk) // _CHUNK), "chunk rows")

    def within(name: str, share: np.ndarray) -> np.ndarray:
        if f"min_{name}" not in chunks:  # early files have no ranges for colours
            return share
        return chunks[f"min_{name}"][chunk] * (1 - share) + chunks[f"max_{name}"][chunk] * share

    position, scale = (_shares(vertices[f"packed_{name}"], 11, 10, 11) for name in ("position", "scale"))
    *colour, alpha = _shares(vertices["packed_color"], 8, 8, 8, 8)
    alpha = alpha.clip(1e-9, 1 - 1e-9)
    columns = {axis: within(axis, position[at]) for at, axis in enumerate(AXES)}
    columns |= {f"f_dc_{at}": (within(name, colour[at]) - 0.5) / _SH_0 for at, name in enumerate("rgb")}
    for name, values in harmonics.items():
        columns[name] = 8 * np.select([values == 0, values == 255], [0, 1], (values + 0.5) / 256) - 4
    columns["opacity"] = np.log(alpha / (1 - alpha))
    columns |= {f"scale_{at}": within(f"scale_{axis}", scale[at]) for at, axis in enumerate(AXES)}
    columns |= {f"rot_{at}": values for at, values in enumerate(_quaternions(vertices["packed_rotation"]).T)}
    others = {name: values for name, values in vertices.items() if not name.startswith("packed_")}
    return {name: values.astype("<f4") for name, values in columns.items()} | others


def _shares(words: np.ndarray, *widths: int) -> list[np.ndarray]:
    """The bit fields of these widths, from the highest to the lowest, each from 0 to 1."""
    words = words.astype(np.uint32)
    return [((words >> sum(widths[at + 1 :])) & (2**width - 1)) / (2**width - 1) for at, width in enumerate(widths)]


def _quaternions(words: np.ndarray) -> np.ndarray:
    """Rotations `(N, 4)`. Two bits say which component is the largest, and the other three are stored."""
    stored = (np.stack(_shares(words, 10, 10, 10), axis=1) - 0.5) * np.sqrt(2)
    largest = np.arange(4) == (words.astype(np.uint32) >> 30)[:, None]
    quaternions = np.empty(largest.shape)
    quaternions[largest] = np.sqrt((1 - (stored**2).sum(axis=1)).clip(min=0))
    quaternions[~largest] = stored.ravel()
    return quaternions
