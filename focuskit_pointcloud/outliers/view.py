"""A cloud of any size as a view for reports."""

import numpy as np
from numpy.typing import ArrayLike

from focuskit.view import Cloud, View


def cloud_view(points: ArrayLike, scores: ArrayLike, kept: ArrayLike, most: int = 60_000) -> View:
    """At most `most` of the finite points `(N, 3)`, y up. The rarer of kept and dropped is thinned last."""
    points, scores, kept = np.asarray(points), np.asarray(scores), np.asarray(kept, bool)
    random = np.random.default_rng(0)
    finite = np.isfinite(points).all(axis=1)
    fewer, more = sorted((np.flatnonzero(finite & side) for side in (kept, ~kept)), key=len)
    fewer = random.choice(fewer, min(len(fewer), most // 2), replace=False)
    shown = np.sort(np.concatenate([fewer, random.choice(more, min(len(more), most - len(fewer)), replace=False)]))
    own = scores[shown]
    own = np.nan_to_num(own, posinf=own[np.isfinite(own)].max(initial=0) + 1)
    return View.of(Cloud.of(points[shown]), own, kept[shown])
