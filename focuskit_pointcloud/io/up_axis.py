"""Finding which axis of a scan points up, where nothing fixes it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from focuskit_pointcloud.io import Scan
from focuskit_pointcloud.io.convention import Convention, normalise, sample_of
from focuskit_pointcloud.io.standing import AXES, standing
from focuskit_pointcloud.ops import pack, surface

Familiarity = Callable[[Tensor], Tensor]
"""Clouds `(K, N, 3)` in a model's convention to `(K,)` log-odds that each is what the model knows."""

# These are log-odds, chosen on ModelNet40's validation clouds and on real scans that were held out of training.
_COMMON = 1.0  # for y and z
_COMMON_IF_SPARSE = 1.5
_USUAL = 1.0  # for the axis that most files of a format have up
_UNTURNED = 0.5
_SHORTLIST = 4.0  # an axis that the shape puts this far behind the best is not shown to the model
_STRAY = 2.5  # times the median distance to the third neighbour
_FEWEST = 32  # points that make a shape


def find_up(scans: Sequence[Scan], convention: Convention, familiarity: Familiarity | None, seed: int = 0) -> str:
    """The up axis that these scans share.

    The shapes rule out most axes. A model, if one is given, is shown the scans with each of the others up.
    The fewer points they have, the less the model's word counts, and the more that y and z are the common axes.
    """
    usual = scans[0].usual_up if len({scan.usual_up for scan in scans}) == 1 else None
    samples = [sample_of(scan, convention, seed)[0] for scan in scans]
    samples = [_without_strays(points) for points in samples if len(points) >= _FEWEST]
    if not samples:
        return usual or "y"
    scores = torch.stack([standing(torch.from_numpy(normalise(points)[0])) for points in samples]).mean(dim=0)
    density = float(np.mean([len(points) for points in samples])) / convention.points
    scores[[AXES.index("y"), AXES.index("z")]] += density * _COMMON + (1 - density) * _COMMON_IF_SPARSE
    if usual is not None:
        scores[AXES.index(usual)] += _USUAL
    if convention.up_assumed:  # it may have trained on files just like these, so only its own word can turn them
        scores[AXES.index(usual or "y")] = scores.max() + _UNTURNED
    close = scores >= scores.max() - _SHORTLIST
    axes, scores = [axis for axis, listed in zip(AXES, close, strict=True) if listed], scores[close]
    if familiarity is not None and len(axes) > 1:
        for points in samples:
            turned = np.stack([convention.place(points, axis)[0] for axis in axes])
            scores += density * familiarity(torch.from_numpy(turned)) / len(samples)
    return axes[int(scores.argmax())]


def _without_strays(points: np.ndarray) -> np.ndarray:
    """The points `(N, 3)` that have close neighbours. Strays blur the shape, and make a model sure of anything."""
    rows, packing = pack(torch.from_numpy(normalise(points)[0])[None])
    third = rows[surface(rows, packing).nearest[:, 3]]
    gaps = packing.unpack((third - rows).norm(dim=1, keepdim=True)).flatten().numpy()
    return points[gaps <= _STRAY * np.median(gaps)]
