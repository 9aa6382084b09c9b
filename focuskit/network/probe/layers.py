"""Which layers have rows that belong to the elements, and how they do.

Shapes suggest readings. A reading counts only if changing one element changes that element's own row.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn

from focuskit.network.forms.flat import Flat
from focuskit.network.forms.patches import Patches
from focuskit.network.hooks import OPERATION, Site, Taps
from focuskit.network.probe.trial import Trial
from focuskit.network.rows import Rows, nearest, token_grid
from focuskit.network.runner import ModelFailed, Pass
from focuskit.support.errors import FocuskitError

T = TypeVar("T")
_MOST_EXTRA = 16
_TESTED, _OFFERED = 10, 4
_CHANGES = 6


@dataclass(frozen=True)
class Reading:
    """Rows that the shapes allow.

    Attributes:
        sure: the shapes alone speak for it, since its axis follows the number of elements.
        cells: its number of rows for one sample.
    """

    rows: Rows
    sure: bool
    channels: int
    cells: int


class Survey:
    """The shapes at every site, in passes with other numbers of samples and of elements."""

    def __init__(self, trial: Trial, sites: str | None) -> None:
        if isinstance(trial.form, Flat):  # one sample's rows can be told from those of sampled points
            trial = trial.with_runner(batched=trial.runner.batched and trial.runner.twice)
        if trial.size < 8 and not isinstance(trial.form, Patches) and trial.runs_on(8):
            trial = replace(trial, sample=trial.form.resized(trial.sample, 8))
            trial = replace(trial, sample=trial.variant(3))
        self.trial = trial
        self.base = trial.run(trial.batch(), Taps(survey=sites))
        self.wider = trial.run(trial.batch(3), Taps(survey=sites)) if trial.runner.batched else None
        self.resized = self._resized(sites)
        self.calls = Counter(site.name for site in self.base.seen if site.position == 0)

    def name(self, site: Site) -> str:
        """The layer's name, with the number of the call if there are several."""
        return f"{site.name}#{site.call + 1}" if self.calls[site.name] > 1 else site.name

    def readings(self, site: Site, centres: dict[int, Rows] | None = None) -> list[Reading]:
        """Every reading that the site's shapes allow. `centres` has sampled points, by their number."""
        shape, size = self.base.seen[site].shape, math.prod(self.base.joined.grid)
        found: list[Reading] = []
        for batch_axis, free, samples in self._batch_axes(site):
            plain = Rows(site, len(shape), batch_axis, ())
            for rows, sure in self._arrangements(plain, free, samples, size, centres or {}):
                cells = math.prod(shape[axis] for axis in rows.axes) // samples
                per_sample = math.prod(shape) // samples // (1 if batch_axis is None else shape[batch_axis])
                found.append(Reading(rows, sure, per_sample // cells, cells))
        return [each for each in found if each.sure] or found

    def centres(self) -> dict[int, Rows]:
        """Tensors whose rows are some of the input's points, by their number of rows."""
        if self.trial.form.kind != "points":
            return {}
        suspects = []
        for site, tensor in self.base.seen.items():
            for batch_axis, free, samples in self._batch_axes(site) if site.name else ():
                axes = [axis for axis in free if 8 <= tensor.shape[axis] < self.trial.size]
                if samples == 1 and len(axes) == 1 and tensor.numel() == 3 * self.trial.count * tensor.shape[axes[0]]:
                    suspects.append(Rows(site, tensor.ndim, batch_axis, (axes[0],)))
        if not suspects:
            return {}
        run = self.trial.run(self.trial.batch(), Taps({rows.site for rows in suspects}))
        found: dict[int, Rows] = {}
        for rows in suspects:
            centres, points = rows.arranged(run).float(), run.elements[..., :3]
            points = points[: len(centres)].to(run.seen[rows.site].dtype).float()
            if torch.equal(points.take_along_dim(nearest(centres, points)[..., None], dim=1), centres):
                found.setdefault(centres.shape[1], rows)
        return found

    def confirmed(self, readings: list[Reading]) -> list[Reading]:
        """For each site, the reading whose rows answer best to changes of their own elements, if any does."""
        if not readings or self.trial.form.kind == "graph":  # a node's row may hold only its neighbours' values
            return [each for each in readings if each.sure]
        sites = {site for each in readings for site in each.rows.sites if site.name}
        before = self.trial.run(self.trial.batch(), Taps(sites))
        features = [each.rows.read(before) for each in readings]
        shares: list[list[Tensor]] = [[] for _ in readings]
        samples = torch.arange(len(features[0]), device=before.mask.device)
        for seed, chosen in enumerate(self._chosen(readings, before).split(self.trial.count)):
            after = self.trial.run(self._changed(chosen, seed), Taps(sites))
            for each, old, share in zip(readings, features, shares, strict=True):
                change = (each.rows.read(after) - old).nan_to_num().norm(dim=2)
                own = change[samples, chosen[: len(samples)]]
                share.append(torch.stack([own / change.amax(dim=1), own / change.mean(dim=1)], dim=1))
        best: dict[Site, tuple[float, Reading]] = {}
        for each, share in zip(readings, shares, strict=True):
            score = _score(torch.cat(share), each.sure)
            if score > best.get(each.rows.site, (0.0, each))[0]:
                best[each.rows.site] = score, each
        return [each for _, each in best.values()]

    def distinct(self, readings: list[Reading]) -> list[Reading]:
        """The readings, less those that only repeat the next one, as a block repeats its last layer."""
        run = self.trial.run(self.trial.batch(), Taps({site for each in readings for site in each.rows.sites}))
        features = [each.rows.read(run) for each in readings]
        repeats = [*(torch.equal(*pair) for pair in pairwise(features)), False]
        return [each for each, repeated in zip(readings, repeats, strict=True) if not repeated]

    def _resized(self, sites: str | None) -> Pass | None:
        if getattr(self.trial.form, "grid", None):
            return None
        step = max(1, self.trial.size // 8)
        for size in (self.trial.size - step, self.trial.size + step):
            trial = self.trial.with_form(size=None) if getattr(self.trial.form, "size", None) else self.trial
            try:
                run = trial.run(trial.form.resized(trial.batch(), max(1, size)), Taps(survey=sites))
            except ModelFailed:
                continue
            if run.joined.grid != self.base.joined.grid:
                return run
        return None

    def _batch_axes(self, site: Site) -> Iterator[tuple[int | None, list[int], int]]:
        """The batch axis, the axes that may hold rows, and how many samples lie end to end along them."""
        shape = self.base.seen[site].shape
        if self.wider is None:
            lone = shape[:1] == (1,) and getattr(self.trial.form, "batch_axis", 0) == 0 and not self.base.joined.flat
            yield (0, list(range(1, len(shape))), 1) if lone else (None, list(range(len(shape))), 1)
        elif site in self.wider.seen and self.wider.seen[site].ndim == len(shape):
            wider = self.wider.seen[site].shape
            changed = [axis for axis in range(len(shape)) if wider[axis] != shape[axis]]
            if len(changed) == 1 and 2 * wider[changed[0]] == 3 * shape[changed[0]]:
                if shape[changed[0]] == 2:
                    yield changed[0], [axis for axis in range(len(shape)) if axis != changed[0]], 1
                else:
                    yield None, changed, 1 if self.base.joined.flat else 2

    def _arrangements(
        self, plain: Rows, free: list[int], samples: int, size: int, centres: dict[int, Rows]
    ) -> Iterator[tuple[Rows, bool]]:
        shape, grid, kind = self.base.seen[plain.site].shape, self.base.joined.grid, self.trial.form.kind
        other = None if self.resized is None else self.resized.seen.get(plain.site)
        moved = [] if other is None or other.ndim != len(shape) else [a for a in free if other.shape[a] != shape[a]]
        if self.resized is not None and other is None:
            return
        for axis in free:
            rows, length = replace(plain, axes=(axis,)), shape[axis] // samples
            follows = other is not None and moved == [axis]
            if length in centres and samples == 1 and moved in ([], [axis]):
                yield replace(rows, centres=centres[length]), False
            if self.resized is not None and not follows:
                continue
            if len(grid) == 1 and 0 <= length - size <= _MOST_EXTRA and self._in_step(other, axis, samples, length):
                for before in range(length - size + 1):
                    yield replace(rows, before=before, after=length - size - before), follows
            elif len(grid) == 1 and kind in ("sequence", "tokens") and length >= 4 and samples == 1:
                yield replace(rows, scaled=True), follows
            elif len(grid) == 2 and samples == 1:
                extra = next((extra for extra in range(9) if _tiles(length - extra, grid)), None)
                for before in () if extra is None else range(extra + 1):
                    yield replace(rows, before=before, after=extra - before, scaled=True), follows  # type: ignore[operator]
        if len(grid) > 1 and len(free) == len(grid) + 1 and plain.batch_axis is not None:
            for axes in combinations(free, len(grid)):
                sides = [shape[axis] for axis in axes]
                if axes[-1] - axes[0] == len(grid) - 1 and math.prod(sides) >= 4 and moved in ([], [axes[0]]):
                    alike = abs(sides[0] * grid[1] / grid[0] - sides[1]) <= 1 + 0.15 * sides[1]
                    yield replace(plain, axes=axes, scaled=True), alike

    def _in_step(self, other: Tensor | None, axis: int, samples: int, length: int) -> bool:
        """Whether the axis gained or lost exactly as many rows as the input did."""
        if self.resized is None or other is None:
            return True
        return other.shape[axis] // samples - length == self.resized.joined.grid[0] - self.base.joined.grid[0]

    def _chosen(self, readings: list[Reading], run: Pass) -> Tensor:
        """The element to change in each sample of each pass. Where points are sampled, they are centres."""
        turns = torch.arange(_CHANGES, device=run.mask.device)
        shares = (0.2 + 0.618 * turns) % 1
        sampled = [each for each in readings if each.rows.centres is not None]
        if not sampled:
            return (shares * self.trial.size).long()
        centres = min(sampled, key=lambda each: each.cells).rows.centres.arranged(run)  # type: ignore[union-attr]
        points = nearest(centres, run.elements[: len(centres), :, :3])
        return points[turns % len(points), (shares * points.shape[1]).long()]

    def _changed(self, chosen: Tensor, seed: int) -> Tensor:
        """The batch with one element of each sample changed; points so little that their neighbours stay the same."""
        trial, batch = self.trial, self.trial.batch()
        precise = trial.form.fields[0].dtype in (torch.float32, torch.float64)
        precise = precise and all(weight.dtype.itemsize >= 4 for weight in trial.module.parameters())
        slight = trial.form.kind in ("points", "set")
        strength = (1e-4 if precise else 0.05) if slight else 0.5
        for at, element in enumerate(chosen):
            batch[at, element] = replace(trial, sample=batch[at, None]).variant(20 + seed, strength)[0, element]
        return batch


def _tiles(tokens: int, grid: tuple[int, ...]) -> bool:
    sides = token_grid(tokens, grid)
    return sides is not None and abs(sides[0] * grid[1] / grid[0] - sides[1]) < 0.9


def _score(shares: Tensor, sure: bool) -> float:
    """How well own rows answered: `shares` has their change over the largest and over the mean. Zero is a failure."""
    shares = shares[shares.isfinite().all(dim=1)]  # a change that reaches no row says nothing
    if not len(shares):
        return float(sure)
    hits = shares[:, 0] >= 0.2 if sure else (shares[:, 0] >= 0.5) & (shares[:, 1] >= 2)
    return float(shares[:, 1].mean()) if hits.float().mean() >= 0.5 else 0.0


def find_layers(trial: Trial, answer_width: int | None) -> tuple[dict[str, Rows], str | None]:
    """A few layers by name, from shallow to deep, and the name of the one to read by default.

    Where no submodule will do, as in scripted code, single operations are read. `answer_width` is
    the number of classes of an answer for each element, whose own layers are no features.
    """
    for sites in ("layers", "operations"):
        survey = Survey(trial, sites)
        centres = survey.centres()
        plain = {name for name, part in trial.module.named_modules() if isinstance(part, nn.Dropout | nn.Identity)}
        found = {
            site: [each for each in survey.readings(site, centres) if _usable(each, survey, answer_width)]
            for site in survey.base.seen
            if site.name and site.position >= 0 and site.name not in plain
        }
        tested = _spread(_outermost({site: each for site, each in found.items() if each}), _TESTED)
        passed = survey.confirmed([each for site in tested for each in found[site]])
        if passed:
            passed = survey.distinct(list({survey.name(each.rows.site): each for each in passed}.values()))
            default = _default(passed, survey)
            offered = _spread(passed, _OFFERED)
            named = {survey.name(each.rows.site): each.rows for each in passed if each in offered or each is default}
            return named, survey.name(default.rows.site)
    return {}, None


def read_layer(trial: Trial, name: str, channels: str | None) -> Rows:
    """How to read the layer of that name: its last call that has a row for each element, or the call after `#`."""
    layer, _, number = name.partition("#")
    survey = Survey(trial, "operations" if layer.startswith(OPERATION) else "layers")
    sites = [site for site in survey.base.seen if site.name == layer and site.position >= 0]
    sites = [site for site in sites if number in ("", str(site.call + 1))]
    if not sites:
        raise FocuskitError(f"the model did not call its layer {name}, or that gave no real numbers")
    centres = survey.centres()
    readings = [each for site in sites for each in survey.readings(site, centres)]
    readings = [each for each in readings if each.rows.site not in {rows.site for rows in centres.values()}]
    if channels is not None:
        readings = [each for each in readings if (each.rows.axes[-1] == each.rows.ndim - 1) == (channels == "first")]
    passed = survey.confirmed(readings)
    if not passed:
        shape, size = tuple(survey.base.seen[sites[-1]].shape), survey.trial.size
        raise FocuskitError(
            f"the layer {name} gives shape {shape} for {survey.trial.count} samples, not a feature vector for each of "
            f"{size} elements; leave the layer out to have one found"
        )
    return max(passed, key=lambda each: (each.rows.site.call, each.channels)).rows


def _usable(reading: Reading, survey: Survey, answer_width: int | None) -> bool:
    """Whether the reading has one axis of channels, and is not the answer or the coordinates of centres."""
    shape = survey.base.seen[reading.rows.site].shape
    others = [length for axis, length in enumerate(shape) if axis not in (reading.rows.batch_axis, *reading.rows.axes)]
    coordinates = reading.rows.centres is not None and reading.channels == 3
    return sum(length > 1 for length in others) <= 1 and reading.channels != answer_width and not coordinates


def _outermost(found: dict[Site, list[Reading]]) -> list[Site]:
    """The wide sites of the outermost modules, of which there are at least three, and the very last wide one."""
    widths = {site: max(each.channels for each in readings) for site, readings in found.items()}
    wide = [site for site, width in widths.items() if width >= min(8, max(widths.values()))]
    depths = sorted(map(_depth, wide))
    deepest = depths[min(2, len(depths) - 1)] if depths else 0
    return [site for site in wide if _depth(site) <= deepest or site == wide[-1]]


def _depth(site: Site) -> int:
    """How deep in the module's tree a site is. The blocks of a list, such as `blocks.3`, count as the list."""
    return re.sub(r"\.\d+$", "", site.name).count(".")


def _spread(items: list[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced, with the first and the last."""
    if len(items) <= count:
        return items
    return [items[round(at * (len(items) - 1) / (count - 1))] for at in range(count)]


def _default(passed: list[Reading], survey: Survey) -> Reading:
    """The deepest layer that is among the widest and, on dense input, about as fine as the elements."""
    fine = [each for each in passed if not each.rows.scaled or 2 * each.cells >= survey.trial.size] or passed[:1]
    widest = max(each.channels for each in fine)
    return [each for each in fine if 4 * each.channels >= widest][-1]
