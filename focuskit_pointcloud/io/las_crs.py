"""The units of a LAS file's coordinates, from its WKT or its GeoTIFF keys."""

import math

import numpy as np
import pyproj
from pyproj.database import get_units_map

from focuskit_pointcloud.io.frame import Frame

_MODEL, _GEOGRAPHIC, _PROJECTED, _UNIT, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099


def frame_of(wkt: bytes, keys: bytes) -> Frame:
    """The frame that the two kinds of record describe. Either may be empty, and the WKT comes first."""
    entries = np.frombuffer(keys, "<u2", len(keys) // 8 * 4).reshape(-1, 4)[1:]
    codes = {key: value for key, place, _, value in entries.tolist() if place == 0}
    crs = _crs(wkt.partition(b"\0")[0].decode("utf-8", "replace"))
    if crs is not None:
        geocentric, geographic = crs.is_geocentric, crs.is_geographic
        horizontal, vertical = _units(crs)
    else:
        model = codes.get(_MODEL) or (2 if _GEOGRAPHIC in codes and _PROJECTED not in codes else 1)
        geocentric, geographic = model == 3, model == 2
        horizontal, vertical = _unit(codes.get(_UNIT)) or _units(_crs(codes.get(_PROJECTED)))[0], None
    vertical = vertical or _unit(codes.get(_VERTICAL_UNIT)) or _units(_crs(codes.get(_VERTICAL)))[1]
    if geocentric:
        return Frame()
    if geographic:
        return Frame("z", "xy", vertical or 1.0)
    if not horizontal or not vertical or math.isclose(horizontal, vertical, rel_tol=1e-5):  # the two kinds of foot
        return Frame("z")
    return Frame("z", "no", vertical / horizontal)


def _crs(definition: str | int | None) -> pyproj.CRS | None:
    if not definition:
        return None
    try:
        return pyproj.CRS.from_epsg(definition) if isinstance(definition, int) else pyproj.CRS.from_wkt(definition)
    except pyproj.exceptions.CRSError:  # user-defined, or of a dialect that PROJ does not read
        return None


def _units(crs: pyproj.CRS | None) -> tuple[float | None, float | None]:
    """The metres in a horizontal and in a vertical unit."""
    axes = crs.axis_info if crs else []
    factors = {axis.direction in ("up", "down"): axis.unit_conversion_factor for axis in axes}
    return factors.get(False), factors.get(True)


def _unit(code: int | None) -> float | None:
    """The metres in the unit with this EPSG code."""
    units = get_units_map("EPSG", "linear").values() if code else []
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)
