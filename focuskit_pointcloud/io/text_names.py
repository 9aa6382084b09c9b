"""Finding x, y and z, and their units, among the names in a header line."""

import re

from focuskit_pointcloud.io.frame import Frame

_METRES = {"mm": 0.001, "cm": 0.01, "km": 1000.0}
_METRES |= dict.fromkeys(["m", "metre", "metres", "meter", "meters"], 1.0)
_METRES |= dict.fromkeys(["ft", "feet", "foot", "usft", "ftus"], 0.3048)
_DEGREES = {"deg", "degree", "degrees", "dd", "°"}
_FILLER = {"pos", "position", "point", "points", "coord", "coordinate", "coordinates", "us", "wgs", "utm", "84"}
_FILLER |= {*_METRES, *_DEGREES}

_EASTINGS = ("easting", "eastings", "east", "e", "rechtswert", "ost")
_NORTHINGS = ("northing", "northings", "north", "n", "hochwert", "nord")
_LONGITUDES = ("longitude", "lon", "long", "lng")
_LATITUDES = ("latitude", "lat")
_HEIGHTS = ("elevation", "elev", "height", "altitude", "alt", "h", "ele", "el", "ht", "rl", "level", "höhe", "hoehe")
_PLANS = [(("x",), ("y",)), (_EASTINGS, _NORTHINGS), (_LONGITUDES, _LATITUDES)]
_NUMBERING = re.compile(r"(p|pt|pnt|point|punkt|row|vertex)?\W*(id|no|nr|num|number|name|index|n|#)?\W*")


def find_axes(names: list[str]) -> list[int] | None:
    """The columns of x, y and z, under names such as `X`, `x (m)`, `position.x`, `Easting`, `lon` or `Points:0`."""
    words = [_words(name) for name in names]
    plain = [_plain(name) for name in names]
    for eastings, northings in _PLANS:
        wanted = (eastings, northings, ("z", *_HEIGHTS, "depth"))
        axes = [next((plain.index(name) for name in options if name in plain), -1) for options in wanted]
        if min(axes) >= 0:
            return axes
    numbered = [["points", str(axis)] for axis in range(3)]
    return [words.index(name) for name in numbered] if all(name in words for name in numbered) else None


def frame_of(x: str, z: str) -> Frame:
    """What the names of the first and the third coordinate say about the up axis and the units."""
    degrees = _plain(x) in _LONGITUDES or bool(_DEGREES & set(_all_words(x)))
    on_map = degrees or _plain(x) in _EASTINGS or _plain(z) in _HEIGHTS
    horizontal, vertical = 1.0 if degrees else _unit(x), _unit(z)
    return Frame(
        up="z" if on_map and _plain(z) != "depth" else None,
        degrees="xy" if degrees else "no",
        z_scale=vertical / horizontal if horizontal and vertical else 1.0,
    )


def numbers_points(name: str) -> bool:
    """Whether a column's name is that of a point number, such as `PtNo`, `id` or none at all."""
    return bool(_NUMBERING.fullmatch(name.lower().replace("_", " ")))


def _all_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+|°", name.lower())


def _words(name: str) -> list[str]:
    return _all_words(re.sub(r"[(\[].*", "", name))


def _plain(name: str) -> str:
    """A name without its unit, and without words such as `position`."""
    plain = " ".join(word for word in _words(name) if word not in _FILLER)
    return re.sub(r"^(?:pos|position|point|coord)([xyz])$|^([xyz])(?:pos|coord)$", r"\1\2", plain)


def _unit(name: str) -> float | None:
    return next((_METRES[word] for word in _all_words(name) if word in _METRES), None)
