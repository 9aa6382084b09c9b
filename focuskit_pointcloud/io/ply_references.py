"""Keeping faces, edges, strips and grids right when the vertices that they name are removed."""

import re

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io.ply_elements import Element

_STRIPS = ("tristrips", "tristrip", "triangle_strips")
_FROM_CORNERS = re.compile(r"(face|edge|line|tri|quad|tet|hex|poly(?!line)|cell|voxel)")


def without_vertices(elements: dict[str, Element], keep: np.ndarray) -> dict[str, Element]:
    """The elements with only the vertices of the mask `keep`, and every reference under the new numbers.

    A face or an edge goes with any of its corners. A strip is split. Other rows stay, without the removed entries.
    """
    if keep.all():
        return dict(elements)
    masks, out = {"vertex": keep}, {}
    for name, element in elements.items():
        corners = [key for key in element.properties if target(element, key, elements) == "vertex"]
        if corners and _FROM_CORNERS.match(name) and name not in _STRIPS:
            masks[name] = np.ones(element.count, bool)
            for key in corners:
                masks[name][element.rows_of(key)[_renumbered(element.values[key], keep) < 0]] = False
        elif not corners and element.count == len(keep) > 1:  # more attributes of the vertices
            masks[name] = keep
    for name, element in elements.items():
        if "face" in name and name not in masks and element.count == len(masks.get("face", [])):  # as for textures
            masks[name] = masks.get("face", keep[:0])
    for name, element in elements.items():
        if name in masks:
            element = element.subset(masks[name])
        for key in element.properties:
            mask = masks.get(target(element, key, elements))
            if mask is not None and not mask.all():
                element = _renumber(element, key, mask)
        out[name] = element
    return out


def target(element: Element, key: str, elements: dict[str, Element]) -> str:
    """The element whose rows a property names, or an empty string."""
    key = key.lower()
    if element.name == "vertex" and re.fullmatch(r"vertex_?(index|id)", key) and key not in element.lengths:
        return ""  # a vertex's own label
    named = re.fullmatch(r"(\w+?)(_?ind(ex|ices|exes)|_ids?|_?\d)", key)
    if named and named[1] in elements and (named[1] != element.name or key in element.lengths):
        return named[1]
    if element.name == "vertex":
        return "vertex" if re.fullmatch(r"neighbou?r(s|_ind(ex|ices))", key) else ""
    return "vertex" if re.fullmatch(r"vertices|verts|indices|index|corners|v\d|vertex_(list|id)s?", key) else ""


def strips(element: Element, key: str) -> np.ndarray:
    """The entries of all rows, with -1 after each row."""
    return np.insert(element.values[key].astype(np.int64), element.lengths[key].cumsum(), -1)


def is_strip(element: Element) -> bool:
    return element.name in _STRIPS


def _renumbered(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The new number of each row that is named, and -1 for one that is removed or was negative."""
    if values.max(initial=0) >= len(keep):
        raise FocuskitError("a face names a vertex that the file does not have")
    numbers = np.append(np.where(keep, keep.cumsum() - 1, -1), -1)
    return numbers[values.astype(np.int64).clip(min=-1)]


def _renumber(element: Element, key: str, keep: np.ndarray) -> Element:
    old, rows = element.values[key], element.rows_of(key)
    new = _renumbered(old, keep)
    if key not in element.lengths:
        if old.dtype.kind == "u":  # it cannot say -1, and its rows must keep their places
            new = new.astype(old.dtype)
        return element.with_values(key, new, rows)
    if is_strip(element):
        return _split_strips(element, key, new)
    stays = (new >= 0) | (old < 0)
    return element.with_values(key, new[stays], rows[stays])


def _split_strips(element: Element, key: str, new: np.ndarray) -> Element:
    """Each run of three or more kept vertices is a strip. One that starts at an odd place repeats its first vertex,
    so that its triangles still face the same way.
    """
    old, numbers = strips(element, key), np.insert(new, element.lengths[key].cumsum(), -1)
    places, rows = np.arange(len(old)), np.repeat(np.arange(element.count), element.lengths[key] + 1)
    within = places - np.maximum.accumulate(np.where(old < 0, places, -1)) - 1
    edges = np.flatnonzero(np.diff(numbers >= 0, prepend=False))
    starts, ends = edges.reshape(-1, 2).T
    starts, ends = starts[ends - starts > 2], ends[ends - starts > 2]
    times = np.zeros(len(old) + 1, np.int64)
    times[starts] += 1
    times[ends + 1] -= 1  # the -1 that ends the run stays
    times = times.cumsum()[:-1]
    times[starts] += within[starts] % 2
    times[(element.lengths[key] + 1).cumsum() - 1] = 0
    return element.with_values(key, np.repeat(numbers, times), np.repeat(rows, times))
