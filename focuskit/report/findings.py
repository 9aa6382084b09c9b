"""An analysis in plain words. A change is claimed only if its paired 95% interval excludes zero."""

from collections.abc import Mapping

import numpy as np

from focuskit.report.measures import CORRUPTED, Measures, direction
from focuskit.report.scores import named_steps, step_gain
from focuskit.report.words import counted, listed, percent, points
from focuskit.results.analysis import CLEAN
from focuskit.results.document import Estimate

_LEAST_MOVE = 0.25  # standard deviations
FEW = 30  # samples, below which intervals are too narrow
_NAMED = 8
_DOING = {"dropped": "dropping elements", "smoothed": "smoothing", "turned": "turning the input", "voted": "voting"}


def headline(measures: Measures) -> str:
    """Say what refocusing does overall."""
    plain, refocused = measures.analysis.plain, measures.analysis.refocused
    clean = _change(measures.gain(CLEAN), plain.clean_accuracy, refocused.clean_accuracy, "clean accuracy")
    if plain.corrupted_accuracy is None or refocused.corrupted_accuracy is None:
        return f"Refocusing {clean}."
    gain = measures.gain(CORRUPTED)
    corrupted = _change(gain, plain.corrupted_accuracy, refocused.corrupted_accuracy, "accuracy under corruption")
    return f"Refocusing {corrupted} and {clean}."


def findings(measures: Measures) -> list[str]:
    """Say what hurts, where focus goes, and what refocusing wins and costs by which edit, and what is flagged."""
    analysis = measures.analysis
    lines = [_harm(measures), _focus(measures), _gains(measures), *by_edit(measures)] if measures.corruptions else []
    lines.append(_flags(measures))
    if len(analysis.indices) < FEW:
        lines.append(f"With {counted(len(analysis.indices), 'sample')} a set, all of this is a rough guide.")
    return lines


def _change(gain: Estimate, before: float, after: float, what: str) -> str:
    if gain.significant:
        verb = "raises" if gain.value > 0 else "lowers"
        return f"{verb} {what} from {percent(before)} to {percent(after)}"
    if percent(before) == percent(after):
        return f"leaves {what} at {percent(after)}"
    return f"does not clearly change {what} ({percent(before)} to {percent(after)})"


def _harm(measures: Measures) -> str:
    harms = {name: measures.harm(name) for name in measures.corruptions}
    accuracy = measures.analysis.plain.clean_accuracy
    what = "its answers about clean samples" if measures.partial else "clean samples"
    start = f"Without refocusing, the model is right on {percent(accuracy)} of {what}."
    hurting = _clear(harms, -1)
    if not hurting:
        return f"{start} No corruption clearly hurts it."
    line = f"{start} It loses the most percentage points to {_with_points(hurting)}."
    harmless = [name for name in harms if name not in hurting]
    if harmless:
        line += f" It is not clearly hurt by {listed(harmless, _NAMED)}."
    return line


def _focus(measures: Measures) -> str:
    moves = {name: measures.move(name) for name in measures.corruptions}
    moves = {name: move for name, move in moves.items() if abs(move.value) >= _LEAST_MOVE}
    rows, parts = {row.name: row for row in measures.analysis.corruptions}, []
    for sign, verb, side in ((1, "rises", "over"), (-1, "falls", "under")):
        shares = {name: getattr(rows[name], f"{side}_focused") for name in _clear(moves, sign)}
        names = [f"{name} ({percent(share, 0)} {side}-focused)" if share else name for name, share in shares.items()]
        if names:
            parts.append(f"{verb} under {listed(names, _NAMED)}")
    return (
        f"Against clean inputs of the same size, focus {'. It '.join(parts)}."
        if parts
        else "No corruption clearly moves focus."
    )


def _gains(measures: Measures) -> str:
    if measures.analysis.policy == "none":
        return "The policy is none, so no input is edited and no answer changes."
    gains = {name: measures.gain(name) for name in measures.names}
    wins, costs = _clear(gains, 1), _clear(gains, -1)
    subject = f"Refocusing by the {measures.analysis.policy} policy"
    if not wins and not costs:
        return f"{subject} has no clear win or cost on any set."
    won = f"gains accuracy on {_with_points(wins)}" if wins else "has no clear win"
    cost = f"loses accuracy on {_with_points(costs)}" if costs else "has no clear cost"
    return f"{subject} {won}. It {cost}."


def by_edit(measures: Measures, subject: str = "refocusing") -> list[str]:
    """Split the gain under corruption by edit, if the policy has several."""
    steps = named_steps(measures)
    if len(steps) < 2 or not measures.corruptions:
        return []
    parts = []
    for name, step in steps.items():
        gain = step_gain(step, CORRUPTED)
        doubt = "" if gain.significant else " (not significant)"
        source = _DOING.get(name, f"the step {step.name}")
        parts.append(f"{points(gain.value)}{doubt} from {source}")
    total = points(measures.gain(CORRUPTED).value)
    return [f"Under corruption, {subject} gains {total} points: {listed(parts)}."]


def _flags(measures: Measures) -> str:
    line = f"{percent(measures.flagged(CLEAN))} of the clean samples are flagged"
    if not measures.corruptions:
        return f"{line}."
    line += f", and {percent(measures.flagged(CORRUPTED))} of the corrupted ones."
    wrong = measures.correct(CORRUPTED, "refocused") == 0
    if measures.partial or not wrong.any():
        return line
    flagged = np.array([each.flagged for each in measures.sets(CORRUPTED)])
    return f"{line} Of the answers that stay wrong under corruption, {percent(flagged[wrong].mean())} are flagged."


def _clear(changes: Mapping[str, Estimate], sign: int) -> dict[str, float]:
    """Give the changes that clearly go this way, largest first."""
    ordered = sorted(changes.items(), key=lambda item: -sign * item[1].value)
    return {name: change.value for name, change in ordered if direction(change) == sign}


def _with_points(changes: Mapping[str, float]) -> str:
    return listed((f"{name} ({points(change)})" for name, change in changes.items()), _NAMED)
