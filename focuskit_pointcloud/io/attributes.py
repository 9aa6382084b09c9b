"""Telling colours, normals, intensity and point numbers among a file's columns."""

import re

import numpy as np

from focuskit.support.errors import FocuskitError

Columns = dict[str, np.ndarray]
AXES = ("x", "y", "z")
COLOURS = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")
MARK = "outlier"

_ARRAYS: dict[tuple[str, ...], tuple[str, ...]] = {
    COLOURS: ("rgb", "rgba", "color", "colors", "colour", "colours", "vertexcolors"),
    NORMALS: ("normal", "normals", "vertexnormals"),
}
_ALIASES: dict[tuple[str, ...], list[tuple[str, ...]]] = {
    COLOURS: [
        ("r", "g", "b"),
        ("rf", "gf", "bf"),
        *(tuple(start + name for name in COLOURS) for start in ("diffuse", "color")),
    ],
    NORMALS: [("normalx", "normaly", "normalz")],
    ("intensity",): [(name,) for name in ("scalarintensity", "intensities", "reflectance", "remission", "i")],
}


def plain(name: str) -> str:
    """A name without its case and punctuation, by which `GpsTime` is `gps_time`."""
    return re.sub(r"[\W_]", "", name.lower())


def standard_names(columns: Columns) -> Columns:
    """The columns with their colours, normals and intensity under the names that PLY uses."""
    found = {plain(name): name for name in reversed(columns) if columns[name].dtype.kind in "iuf"}
    renamed: dict[str, str] = {}
    for names, aliases in _ALIASES.items():
        numbered = [(f"{array}0", f"{array}1", f"{array}2") for array in _ARRAYS.get(names, ())]
        options = [alias for alias in [names, *aliases, *numbered] if all(name in found for name in alias)]
        if options and not any(name in columns and name != found.get(name) for name in names):
            renamed |= {found[old]: new for old, new in zip(options[0], names, strict=True)}
            fourth = found.get(options[0][0].removesuffix("0") + "3")
            if names == COLOURS and fourth and "alpha" not in columns:
                renamed[fourth] = "alpha"
    return {renamed.get(name, name): values for name, values in columns.items()}


def full_colour(channels: list[np.ndarray]) -> int | None:
    """The value of full brightness among 1, 255 and 65,535, or None if the values are no colours.

    The values decide, not their type, since many LAS files hold 8-bit colours in their 16 bits.
    """
    values = np.concatenate(channels)
    low, high = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    if low < -0.01 or high > 65535:
        return None
    if values.dtype.kind == "f" and high <= 1.01:
        return 1
    return 255 if high <= 255 else 65535


def unnamed(rest: list[np.ndarray], first: int = 4) -> Columns:
    """Names for the columns that follow z in a file without names. `first` is the position of the first, from 1.

    Three columns are normals if their length is 1, and colours if they hold bytes or shares of 1.
    """
    names = [f"column_{first + at}" for at in range(len(rest))]
    some = [values[:: 1 + len(values) // 4096] for values in rest]
    free = [values.dtype.kind in "iuf" for values in some]
    for kind, fits in ((NORMALS, are_normals), (COLOURS, _are_bytes), (COLOURS, _are_shares)):
        starts = [at for at in range(len(rest) - 2) if all(free[at : at + 3]) and fits(np.stack(some[at : at + 3]))]
        if len(rest) == 4 and len(starts) == 2:  # only an opaque alpha or a mark shows which of four is no colour
            starts = [0] if set(some[3].tolist()) in ({0}, {0, 1}, {255}) else starts
        if (len(starts) == 1 or (len(rest) > 4 and 0 in starts)) and kind[0] not in names:
            names[starts[0] : starts[0] + 3], free[starts[0] : starts[0] + 3] = kind, [False] * 3
    return dict(zip(names, rest, strict=True))


def are_normals(triples: np.ndarray) -> bool:
    """Whether `(3, N)` vectors have length 1, apart from those that are missing."""
    lengths = np.sqrt((triples.astype(np.float64) ** 2).sum(axis=0))
    lengths = lengths[lengths > 0]
    return bool(len(lengths)) and bool((np.abs(lengths - 1) < 0.02).mean() > 0.98)


def _are_bytes(triples: np.ndarray) -> bool:
    return bool(((triples >= 0) & (triples <= 255) & (triples == np.round(triples))).all() and triples.max() > 1)


def _are_shares(triples: np.ndarray) -> bool:
    return bool(((triples >= 0) & (triples <= 1)).all() and (triples != np.round(triples)).any(axis=1).all())


def numbers_the_points(table: np.ndarray) -> bool:
    """Whether the first of `(N, 4)` unnamed columns holds point numbers, so that x, y and z follow it."""
    table = table[np.isfinite(table).all(axis=1)]
    whole = (table == np.round(table)).all(axis=0)
    if len(table) < 3 or not whole[0]:
        return False
    steps = np.diff(table[:, 0])
    measured = not whole[1:3].any()
    if (steps == 1).all() and (len(table) > 9 or measured):
        return True
    if len(table) < 10:
        if measured and (steps > 0).all():
            return True
    elif measured and len(np.unique(table[:, 0])) > 0.9 * len(table):
        return True
    elif not whole[1:].any() or (steps > 0).all():
        raise FocuskitError("its first column could be x or a number of the point or scan; name x, y and z")
    return False
