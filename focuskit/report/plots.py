"""The figures of one analysis, or of several side by side."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from focuskit.report.bins import bin_picks
from focuskit.report.measures import CORRUPTED, PLAIN_MODEL, SIDES, Measures, Runs, estimate, sides
from focuskit.results.analysis import CLEAN, Side
from focuskit.results.document import Figure, Panel, Pick, Series
from focuskit.results.metrics import Interval, wilson

Point = tuple[float, Interval | None]

_BINS = 40
_LEAST_PER_BIN = 10
_LOG_RATIO = 10


def accuracy(runs: Runs) -> Figure:
    """Plot accuracy for each corruption."""
    names, series = _names(runs), []
    for run, side, style in _sides(runs):
        scores = {row.name: getattr(row, side) for row in run.analysis.corruptions}
        series.append(
            _dots(names, {name: (each.accuracy, each.accuracy_interval) for name, each in scores.items()}, style)
        )
    return Figure(
        name="accuracy",
        title="What refocusing wins and costs",
        caption="Accuracy over all levels of each corruption.",
        y_label="accuracy",
        panels=[Panel(series=series, categories=names, x_tag="Corruption")],
    )


def errors(runs: Runs) -> Figure | None:
    """Plot CE for each corruption beside the published rows, if there is a baseline."""
    own = []
    for run, side, style in _sides(runs):
        summary = getattr(run.analysis, side)
        scores = {row.name: getattr(row, side) for row in run.analysis.corruptions}
        found: dict[str, Point] = {name: (each.ce, None) for name, each in scores.items() if each.ce is not None}
        if summary.mce is not None:
            found["mCE"] = summary.mce, summary.mce_interval
        own.append((found, style))
    analysis = next((run.analysis for run in runs.values() if run.analysis.baseline), None)
    names = [name for name in (*_names(runs), "mCE") if any(name in found for found, _ in own)]
    if not names or analysis is None or analysis.baseline is None:
        return None
    series = [_dots(names, found, style) for found, style in own if found]
    for at, (method, row) in enumerate(analysis.published.items()):
        style = {"name": f"{method} (published)", "colour": max(len(runs), 2) + at, "hollow": True}
        series.append(_dots(names, {name: (ce, None) for name, ce in with_mean(row).items()}, style))
    return Figure(
        name="corruption-error",
        title="Corruption error",
        caption=f"Errors are divided by those of a baseline, so lower is better. The dotted line is "
        f"{analysis.baseline.name}. This run is on {analysis.data}, with {len(analysis.indices):,} samples a set.",
        y_label="corruption error (CE)",
        y_format=".3f",
        panels=[Panel(series=series, categories=names, reference=1, x_tag="Corruption")],
    )


def with_mean(row: Mapping[str, float]) -> dict[str, float]:
    """Give a published row of CE with its mCE."""
    return {**row, "mCE": round(float(np.mean(list(row.values()))), 3)}


def shifts(runs: Runs) -> Figure:
    """Plot where each corruption takes focus."""
    names, series = _names(runs), []
    for at, (label, run) in enumerate(runs.items()):
        shifted = {name: run.shift(name) for name in run.names}
        found = {name: (shift.value, shift.interval) for name, shift in shifted.items()}
        series.append(_dots(names, found, {"name": label if len(runs) > 1 else "mean focus", "colour": at}))
    return Figure(
        name="focus-shift",
        title="Where focus moves",
        caption="Against clean inputs of the same size: over-focus is to the right, under-focus to the left.",
        y_label="standard deviations from the clean mean",
        y_format="+.2f",
        panels=[Panel(series=series, categories=names, reference=0, x_tag="Corruption")],
    )


def levels(runs: Runs) -> Figure | None:
    """Plot accuracy by level, from the clean set on."""
    panels = []
    for name in _names(runs)[1:]:
        series = []
        for run, side, style in _sides(runs):
            if name in run.corruptions:
                correct = [*run.correct(CLEAN, side), *run.correct(name, side)]
                series.append(_rates([0, *(each.level for each in run.sets(name))], correct, style))
        start = Pick(x=0, tags={"Corruption": CLEAN})
        panels.append(Panel(title=name, series=series, tags={"Corruption": name}, x_tag="Level", picks=[start]))
    if not panels:
        return None
    return Figure(
        name="accuracy-by-level",
        title="Accuracy by level",
        caption="Level 0 is the clean set.",
        x_label="level",
        y_label="accuracy",
        panels=panels,
    )


def histograms(run: Measures) -> Figure:
    """Plot focus under each corruption over the profile of clean data."""
    edges, centres, log = _bins(run, _BINS)
    below = ndtr(run.analysis.profile.normal_score(edges[1:-1], np.full(_BINS - 1, run.size)))
    clean = Series(name="calibration data", mark="area", x=centres.tolist(), y=np.diff([0, *below, 1]).tolist())
    panels = []
    for name in run.names:
        focus = run.focus(name)
        shares = np.histogram(focus.clip(edges[0], edges[-1]), edges)[0] / focus.size
        found = Series(name="test samples", mark="bars", x=centres.tolist(), y=shares.tolist(), colour=0)
        picks = bin_picks("focus", edges.tolist(), centres.tolist(), ".3f", {"Corruption": name})
        panels.append(Panel(title=name, series=[clean, found], thresholds=run.thresholds, picks=picks))
    return Figure(
        name="focus-histograms",
        title="Focus against that of clean data",
        caption="Under-focus lies left of the dashed thresholds and over-focus right of them. Focus depends on size, "
        f"so each sample is shown at its equivalent for {run.size:,} elements. The end bins take in all beyond them.",
        x_label="focus",
        y_label="share of samples",
        x_format=".3f",
        x_log=log,
        panels=panels,
    )


def accuracy_by_focus(run: Measures) -> Figure | None:
    """Plot accuracy in bins of focus, if any is full enough."""
    edges, centres, log = _bins(run, _BINS // 3)
    series = []
    groups: list[tuple[str | None, Side, dict]] = [(CLEAN, "plain", {"name": "clean, plain"})]
    if run.corruptions:
        groups += [(CORRUPTED, side, {"name": f"corrupted, {side}", "colour": 1 - at}) for at, side in enumerate(SIDES)]
    for name, side, style in groups:
        bins, correct = np.digitize(run.focus(name), edges[1:-1]), run.correct(name, side)
        filled = np.flatnonzero(np.bincount(bins.ravel()) >= _LEAST_PER_BIN)
        line = _rates(centres[filled], [correct[bins == at] for at in filled], style)
        # A bin holds several corruptions of one sample, so its interval would be too narrow.
        series.append(line if name == CLEAN else line.model_copy(update={"intervals": None}))
    if not any(each.x for each in series):
        return None
    picks = bin_picks("focus", edges.tolist(), centres.tolist(), ".3f", {})
    return Figure(
        name="accuracy-by-focus",
        title="Accuracy against focus",
        caption=f"Bins of at least {_LEAST_PER_BIN} samples. The dashed lines are the thresholds.",
        x_label="focus",
        y_label="accuracy",
        x_format=".3f",
        x_log=log,
        panels=[Panel(series=[each for each in series if each.x], thresholds=run.thresholds, picks=picks)],
    )


def _names(runs: Runs) -> list[str]:
    return list(dict.fromkeys(name for run in runs.values() for name in run.names))


def _sides(runs: Runs) -> Iterator[tuple[Measures, Side, dict]]:
    """Give each run plain and refocused, with its look. A lone run has a colour for each side."""
    for name, (run, side) in sides(runs).items():
        plain = side == "plain"
        if len(runs) == 1:
            yield run, side, {"name": name, "colour": int(plain)}
        else:
            colour = None if name == PLAIN_MODEL else list(runs.values()).index(run)
            yield run, side, {"name": name, "colour": colour, "hollow": plain}


def _dots(names: list[str], points: Mapping[str, Point], style: dict) -> Series:
    found = {at: points[name] for at, name in enumerate(names) if name in points}
    values, intervals = [value for value, _ in found.values()], [interval for _, interval in found.values()]
    return Series(mark="dots", x=list(found), y=values, intervals=intervals, **style)


def _rates(x: Sequence[float] | np.ndarray, correct: Sequence[np.ndarray], style: dict) -> Series:
    intervals: list[Interval | None] = [
        wilson(int(each.sum()), len(each)) if np.isin(each, (0, 1)).all() else estimate(each).interval
        for each in correct
    ]
    return Series(mark="line", x=list(x), y=[each.mean() for each in correct], intervals=intervals, **style)


def _bins(run: Measures, count: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """Give edges and centres, and whether they are logarithmic, as they are where focus spans a wide range."""
    ends = [*run.thresholds, *(end for name in run.names for end in np.quantile(run.focus(name), [0.005, 0.995]))]
    low, high = min(ends), max(ends)
    log = bool(0 < _LOG_RATIO * low < high)
    if log:
        marks = np.geomspace(low / 1.1, high * 1.1, 2 * count + 1)
    else:
        marks = np.linspace(low - run.sd / 2, high + run.sd / 2, 2 * count + 1)
    return marks[::2], marks[1::2], log
