"""Certified accuracy under PointGuard."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from focuskit.data.batch import checked
from focuskit.data.dataset import Dataset
from focuskit.loading import open_data, open_model
from focuskit.modality import Model
from focuskit.refocus.pointguard import PointGuard, certified_size
from focuskit.results.metrics import Interval, wilson
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track


class CertifiedAccuracy(BaseModel):
    """The share of samples whose label is right and survives this many changed elements."""

    changes: int
    accuracy: float
    interval: Interval


class Certification(BaseModel):
    """The result of `certify`. The lists have a row per sample; a certified size of -1 abstains."""

    format: Literal["focuskit-certification"] = "focuskit-certification"
    version: Literal[1] = 1
    model: str
    data: str
    size: int
    votes: int
    alpha: float
    curve: list[CertifiedAccuracy]
    label: list[int]
    predicted: list[int]
    certified_size: list[int]


def certify(
    model: str | Path | Model,
    data: str | Path | Dataset,
    *,
    size: int | None = None,
    votes: int = 10_000,
    alpha: float = 1e-4,
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Certification:
    """Find how many elements of each test sample can be changed without changing PointGuard's answer.

    Args:
        size: the number of elements in each subset. By default it is the model's own, or else 16.
        votes: the number of subsets that vote on each sample.
        alpha: the chance that a certificate is wrong.
    """
    model = open_model(model, device)
    if model.network.kind not in ("points", "set"):
        raise FocuskitError(f"PointGuard needs elements in no order, which {model.modality.name} data is not")
    if not 0 < alpha < 1:
        raise FocuskitError(f"alpha must lie between 0 and 1, got {alpha}")
    data, refocuser = open_data(data, model.modality), model.refocuser()
    own = refocuser.policy if isinstance(refocuser.policy, PointGuard) else PointGuard()
    guard = PointGuard(own.size if size is None else size, votes, seed)
    samples = data.split("test").sample(limit, seed)
    labels, predicted, sizes = model.labels_for(data)[samples.labels].tolist(), [], []
    for batch in track(list(samples.to(model.network.device).batches(8)), "voting"):
        elements, mask = checked(batch.elements, batch.mask)
        counts = guard.count(refocuser, elements, mask).cpu().numpy()
        predicted += counts.argmax(axis=1).tolist()
        sizes += [certified_size(c, n, guard.size, alpha) for c, n in zip(counts, mask.sum(1).tolist(), strict=True)]
    survived = np.where(np.equal(predicted, labels), sizes, -1)
    rights = [int((survived >= changes).sum()) for changes in range(max(survived.max(), 0) + 1)]
    return Certification(
        model=model.name,
        data=data.title,
        size=guard.size,
        votes=votes,
        alpha=alpha,
        curve=[
            CertifiedAccuracy(changes=changes, accuracy=right / len(labels), interval=wilson(right, len(labels)))
            for changes, right in enumerate(rights)
        ],
        label=labels,
        predicted=predicted,
        certified_size=sizes,
    )
