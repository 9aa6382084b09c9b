"""Fitting a panel of detectors on clean samples, so that no sample is scored by what learnt from it.

The samples fall into folds. A first pass collects what the detectors learn from. In the passes
after it, each sample is scored by detectors that were fitted on the other folds.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError
from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit.verdict.detectors import Surprise, answers_of, surprise_influence
from focuskit.verdict.entropy import focus
from focuskit.verdict.panel import Panel, joint_score, layers_of, score_all, stacked, with_focus
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.reservoir import Reservoir
from focuskit.verdict.scales import Norms, fit_class_offsets, fit_norms

LEAST_SAMPLES = 8
_FOLDS = 8
_MOST_CLEAN_SCORES = 4096
_MOST_KEPT_BYTES = 300 * 10**6

Read = Callable[[float, Sequence[str]], Iterable[Evidence]]
"""Passes over the calibration data, thinned to a share of its elements, with the features of these layers.

The samples come in the same order every time.
"""


def fit_panel(
    detectors: Sequence[Detector], read: Read, shares: Sequence[float], influence: str, training: Read | None = None
) -> tuple[FocusProfile, Panel] | None:
    """The focus profile and the panel, or None if there are fewer than `LEAST_SAMPLES` samples.

    The detectors also learn from the `training` samples, which take no part in any threshold.
    """
    shares = sorted(set(shares), reverse=True)
    layers, reservoirs = layers_of(detectors), [Reservoir() for _ in detectors]
    kept: list[Evidence] = []
    count, elements = _collect(detectors, reservoirs, _keeping(read(shares[0], layers), kept), held_out=True)
    if count < LEAST_SAMPLES:
        return None
    if training is not None:
        _collect(detectors, reservoirs, training(shares[0], layers), held_out=False)
    folds = torch.randperm(count, generator=torch.Generator().manual_seed(0)) % _FOLDS
    fitted = [_fit_by_fold(each, reservoirs.pop(0), folds, elements / count) for each in detectors]
    *by_fold, whole = zip(*fitted, strict=True)

    table = _Table(torch.zeros(len(detectors), 3, dtype=torch.float64))
    for share in shares:
        parts = kept if kept and share == shares[0] else read(share, layers)
        for evidence, numbers in _numbered(parts, count):
            for fold in folds[numbers].unique().tolist():
                chosen = folds[numbers] == fold
                part = evidence.select(chosen.to(evidence.mask.device))
                table.add(by_fold[fold], part, numbers[chosen], share == shares[0], influence)
    with torch.autocast("cpu", enabled=False):
        return table.calibrate(whole, folds.numpy(), influence)


def _collect(
    detectors: Sequence[Detector], reservoirs: Sequence[Reservoir], parts: Iterable[Evidence], held_out: bool
) -> tuple[int, int]:
    """Fill the reservoirs, and count the samples and their elements. A training sample has the number -1."""
    count = elements = 0
    for evidence, numbers in _numbered(parts):
        for detector, reservoir in zip(detectors, reservoirs, strict=True):
            rows = detector.rows(evidence)
            if rows is not None:
                reservoir.add(rows, evidence.mask, numbers if held_out else torch.full_like(numbers, -1))
        count += len(numbers)
        elements += int(evidence.mask.sum())
    return count, elements


def _keeping(parts: Iterable[Evidence], kept: list[Evidence]) -> Iterator[Evidence]:
    """The parts, which are also left in `kept` if all of them fit into the bound. That saves a pass."""
    held = 0
    for evidence in parts:
        tensors = evidence.elements, evidence.logits, *evidence.features.values()
        held += sum(each.nbytes for each in tensors)
        if held <= _MOST_KEPT_BYTES:
            kept.append(evidence)
        else:
            kept.clear()
        yield evidence


def _numbered(parts: Iterable[Evidence], expected: int | None = None) -> Iterator[tuple[Evidence, Tensor]]:
    """Each part with its samples' numbers."""
    count = 0
    for evidence in parts:
        first, count = count, count + len(evidence.mask)
        if expected is not None and count > expected:
            break
        yield evidence._replace(padded=not evidence.mask.all()), torch.arange(first, count)
    if expected not in (None, count):
        raise FocuskitError("the calibration data has to give the same samples each time that it is read")


def _fit_by_fold(detector: Detector, reservoir: Reservoir, folds: Tensor, size: float) -> list[Detector]:
    """The detector fitted without each fold in turn, and last on all of them."""
    contents = reservoir.contents()
    if contents is None:
        return [detector] * (_FOLDS + 1)
    rows, numbers = contents
    if not rows.isfinite().all():
        raise FocuskitError(f"{detector.name} met NaN or infinite features in the calibration data")
    row_folds = folds[numbers].where(numbers >= 0, -1)
    with torch.autocast("cpu", enabled=False):
        return [detector.fit(rows[row_folds != fold], size) for fold in range(_FOLDS + 1)]


@dataclass
class _Table:
    """The scores of the calibration data.

    Attributes:
        sums: `(D, 3)`, the count, sum and sum of squares of each detector's element scores.
        rows: scores, focus, size, sample number and whether it is whole, for each sample at each share.
        answers: the class probabilities of the whole samples.
    """

    sums: Tensor
    rows: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    answers: list[Tensor] = field(default_factory=list)

    def add(self, detectors: Sequence[Detector], part: Evidence, numbers: Tensor, whole: bool, influence: str) -> None:
        scores = score_all([each.to(part.mask.device) for each in detectors], part)
        if whole:
            self._count_elements(scores, part.mask)
            self.answers.append(answers_of(part).cpu())
        focused = part.focus
        if influence == Surprise.kind:
            pairs = zip(detectors, scores, strict=True)
            located = [score.elements for each, score in pairs if isinstance(each, Surprise)]
            focused = focus(surprise_influence([each for each in located if each is not None]), part.mask)
        columns = stacked(scores), focused.float(), part.mask.sum(dim=1), numbers, torch.full(numbers.shape, whole)
        self.rows.append(tuple(column.cpu().numpy() for column in columns))

    def _count_elements(self, scores: Sequence[Score], mask: Tensor) -> None:
        for sums, score in zip(self.sums, scores, strict=True):
            if score.elements is not None:
                values = score.elements[mask].cpu().double()
                sums += torch.tensor([len(values), values.sum(), values.square().sum()])

    def calibrate(self, detectors: Sequence[Detector], folds: np.ndarray, influence: str) -> tuple[FocusProfile, Panel]:
        """The profile and the panel from all rows. A sample's joint score rests on the other folds alone."""
        scores, focused, sizes, numbers, whole = map(np.concatenate, zip(*self.rows, strict=True))
        usable = whole | (sizes < sizes[whole].min())  # a thinned sample only stands in where no whole one is as small
        answers, joint = torch.cat(self.answers), []

        def fit_on(chosen: np.ndarray) -> tuple[FocusProfile, Norms, Tensor, Tensor]:
            """The profile, norms and offsets from the chosen rows, and the joint score of every whole sample."""
            profile = FocusProfile.fit(focused[chosen], sizes[chosen], influence)
            norms = fit_norms(scores[usable & chosen], sizes[usable & chosen], int(chosen[whole].sum()))
            columns = scores[whole], profile.normal_score(focused[whole], sizes[whole]), sizes[whole]
            normal = with_focus(norms, *map(torch.from_numpy, columns))
            offsets = fit_class_offsets(normal[chosen[whole]], answers[chosen[whole]])
            return profile, norms, offsets, joint_score(normal - answers @ offsets, detectors)

        for fold in range(_FOLDS):
            others = folds[numbers] != fold
            joint.append(fit_on(others)[3][~others[whole]])
        profile, norms, offsets, _ = fit_on(np.ones_like(whole))
        clean = torch.cat(joint).sort().values
        clean = clean[torch.linspace(0, len(clean) - 1, min(len(clean), _MOST_CLEAN_SCORES)).round().long()]
        mean, square = (self.sums[:, 1:] / self.sums[:, :1].clamp(min=1)).unbind(dim=1)
        moments = torch.stack([mean, (square - mean.square()).clamp(min=1e-6).sqrt()], dim=1).float()
        return profile, Panel(list(detectors), norms, moments, offsets, clean)
