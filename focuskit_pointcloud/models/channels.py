"""The channels after x, y and z that a user's own model takes, found among a file's columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch

from focuskit.inputs import Input
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import Scan
from focuskit_pointcloud.io.attributes import COLOURS, NORMALS, full_colour, plain, standard_names
from focuskit_pointcloud.io.convention import Convention, turn_up

COLUMNS = {"normals": NORMALS, "colour": COLOURS, "colour255": COLOURS, "intensity": ("intensity",)}
_NAMELESS = re.compile(r"(column|features?|feats?)\d+")


def with_channels(sample: Input, scan: Scan, convention: Convention, up: str) -> Input:
    """The sample with the further channels that the model takes, and a note that says which they are.

    Normals turn with the points. Colour runs from 0 to 1, or to 255 as `colour255`. The rest is as in the file.
    """
    if not convention.channels:
        return sample
    assert sample.source is not None
    columns = standard_names(scan.columns())
    groups = _chosen(_groups(list(columns)), convention.channels, convention.attributes)
    parts = []
    for name, members in groups.items():
        values = np.stack([columns[member][sample.source.numpy()] for member in members], axis=1).astype(np.float64)
        if name == "normals":
            values = turn_up(values, up, convention.up)
        elif members == COLOURS:
            full = full_colour([columns[member] for member in members]) or 1
            values *= (255 if name == "colour255" else 1) / full
        parts.append(values)
    extra = torch.from_numpy(np.concatenate(parts, axis=1)).float()
    if not extra.isfinite().all():
        raise FocuskitError(f"its {', '.join(groups)} hold NaN or infinite values")
    told = ", ".join("colour from 0 to 1" if name == "colour" else name for name in groups)
    notes = (*sample.notes, f"after x, y and z, the model was given {told}")
    return replace(sample, elements=torch.cat([sample.elements, extra], dim=1), notes=notes)


def with_all(convention: Convention, scan: Scan) -> Convention:
    """The convention of a model that takes every such channel of this scan."""
    columns = standard_names(scan.columns())
    members = [member for group in _groups(list(columns)).values() for member in group]
    whole = all(np.isfinite(columns[member][scan.valid]).all() for member in members)
    return convention.model_copy(update={"channels": len(members) if whole else 0})


def _groups(names: list[str]) -> dict[str, tuple[str, ...]]:
    """The attributes that a model might take, with their columns, in the file's order."""
    found = {name: members for name, members in COLUMNS.items() if name != "colour255" and set(members) <= set(names)}
    found |= {name: (name,) for name in names if _NAMELESS.fullmatch(plain(name))}
    return dict(sorted(found.items(), key=lambda pair: names.index(pair[1][0])))


def _chosen(groups: dict[str, tuple[str, ...]], count: int, named: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The attributes that the user named, or else the only choice that makes this many channels."""
    has = ", ".join(groups) or "only x, y and z"
    if named:
        missing = [name for name in named if name.removesuffix("255") not in groups]
        if missing == ["intensity"] and sum(len(members) == 1 for members in groups.values()) == 1:
            groups = {"intensity" if len(members) == 1 else name: members for name, members in groups.items()}
        elif missing:
            raise FocuskitError(f"the model takes {missing[0]}, and the file has {has}")
        return {name: groups[name.removesuffix("255")] for name in named}
    if sum(map(len, groups.values())) == count:
        return groups
    known = [name for name in groups if name in COLUMNS]
    choices = [choice for size in (1, 2) for choice in combinations(known, size)]
    fitting = [choice for choice in choices if sum(len(groups[name]) for name in choice) == count]
    if len(fitting) != 1:
        advice = f"; add one such as ,channels={'+'.join(fitting[0])} to the model's name" if fitting else ""
        raise FocuskitError(f"the model takes {count} channels after x, y and z, and the file has {has}{advice}")
    return {name: groups[name] for name in fitting[0]}
