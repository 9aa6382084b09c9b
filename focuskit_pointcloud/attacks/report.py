"""The report of an attack run."""

import numpy as np

from focuskit.report import judged, words
from focuskit.report.bins import bin_picks
from focuskit.report.draw.tables import shown
from focuskit.report.terms import terms
from focuskit.results.document import (
    Browser,
    Caption,
    Card,
    Cell,
    Estimate,
    Figure,
    Panel,
    Pick,
    Report,
    Series,
    Span,
    Stat,
    Table,
    Tags,
    Trials,
)
from focuskit.verdict.rules import Verdict
from focuskit_pointcloud.attacks.result import AttackResult, CloudResult

_LINES = {
    "clean_accuracy": ("clean accuracy", ".1%"),
    "success_rate": ("success, all clouds", ".1%"),
    "success_rate_correct": ("success, clouds right before", ".1%"),
    "replayed_success_rate": ("success, replayed", ".1%"),
    "undetected_success_rate": ("success, not flagged", ".1%"),
    "queries": ("queries", ".1f"),
    "chamfer": ("Chamfer distance", ".2e"),
    "hausdorff": ("Hausdorff distance", ".2e"),
    "l2": ("L2 distance", ".3f"),
    "moved": ("points moved", ".0f"),
    "focus_shift": ("focus shift", "+.4f"),
    "detection_rate": ("flagged, of the successes", ".1%"),
    "false_alarm_rate": ("flagged, of the clean clouds", ".1%"),
    "detection_auroc": ("detection AUROC", ".3f"),
}
_OUTCOMES = ("fooled", "fooled and flagged", "wrong already", "resisted")
_STATIC = "the attack did not know of the defense. An adaptive one may succeed more often."
_BINS, _STEPS = 24, 20
_LEAST_FOR_CLAIM = 10  # successes, below which a bootstrap interval is too narrow


def attack_report(result: AttackResult) -> Report:
    """Say how often the attack succeeds, at what cost, and whether it is flagged."""
    against = "the undefended model" if result.defense == "none" else f"the defense {result.defense}"
    clouds = words.counted(result.samples, "cloud")
    names = "clean_accuracy", "success_rate", "undetected_success_rate", "l2" if result.queries is None else "queries"
    stats = [
        Stat(name=_LINES[name][0], value=shown(getattr(result, name), _LINES[name][1]))
        for name in names
        if name != "l2" or result.l2
    ]
    settings = {name: getattr(result, name) for name in ("model", "surrogate", "data", "attack", "defense", "seed")}
    settings |= {"gradients": "through the defense" if result.adaptive else "static", "clouds": result.samples}
    return Report(
        title=f"{result.attack} against {result.model} on {result.data}",
        headline=f"{result.attack} succeeds on {words.percent(result.success_rate)} of {clouds} against {against}.",
        findings=_findings(result),
        stats=stats,
        settings={name: str(value) for name, value in (settings | result.settings).items() if value is not None},
        terms=terms("success", "flagged", "focus", "influence", "L2 distance", "Chamfer distance", "AUROC"),
        trials=_trials(result),
        figures=[figure for figure in (_success_by_cost(result), _focus(result)) if figure],
        tables=[attack_table(result)],
        browser=_browser(result),
    )


def attack_table(result: AttackResult) -> Table:
    """Tabulate each figure that the run has, with its interval."""
    names = [name for name in _LINES if getattr(result, name) is not None]
    if result.replayed_success_rate == result.success_rate:
        names.remove("replayed_success_rate")
    if not result.moved:
        names = [name for name in names if name not in ("l2", "moved")]
    return Table(
        name="figures",
        title="Success, cost and detection",
        columns={"": "", "value [95% interval]": "g"},
        rows=[[_LINES[name][0], _figure(result, name)] for name in names],
        row_formats=[_LINES[name][1] for name in names],
    )


def _figure(result: AttackResult, name: str) -> Cell:
    value, interval = getattr(result, name), getattr(result, f"{name}_interval", None)
    return value if interval is None else Estimate(value=value, interval=interval)


def _trials(result: AttackResult) -> Trials:
    attack = f"{result.attack}, targeted" if result.targeted else result.attack
    return Trials(
        conditions={"model": result.model, "attack": attack, "defense": result.defense},
        samples=[f"{result.data} {cloud.index}" for cloud in result.clouds],
        rates={
            "attack success": [cloud.success for cloud in result.clouds],
            "unflagged success": [cloud.success and not cloud.flagged_after for cloud in result.clouds],
            "clean accuracy": [cloud.before == cloud.label for cloud in result.clouds],
        },
        caveat=_STATIC if _unaware(result) else "",
    )


def _unaware(result: AttackResult) -> bool:
    return result.defense != "none" and not result.adaptive and result.queries is None


def _findings(result: AttackResult) -> list[str]:
    lines = [f"The model is right on {words.percent(result.clean_accuracy)} of the clouds before the attack."]
    if result.success_rate_correct is not None:
        goal = "reaches its target on" if result.targeted else "fools it on"
        lines[0] += f" The attack {goal} {words.percent(result.success_rate_correct)} of those."
    dropped = np.mean([cloud.dropped or 0 for cloud in result.clouds])
    if dropped:
        lines.append(f"It drops {dropped:,.0f} points from a cloud.")
    if result.moved:
        lines.append(f"A success moves or adds {result.moved:,.0f} points, at a mean L2 distance of {result.l2:.3g}.")
    if result.queries is not None:
        lines.append(f"It asks the model {result.queries:,.1f} times a cloud.")
    if result.detection_rate is not None:
        caught, alarms = words.percent(result.detection_rate), words.percent(result.false_alarm_rate)
        lines.append(f"{caught} of the successes are flagged, and {alarms} of the clean clouds.")
    turned = sum(cloud.success and cloud.before == cloud.label for cloud in result.clouds)
    if result.focus_shift_interval is not None and turned >= _LEAST_FOR_CLAIM:
        low, high = result.focus_shift_interval
        moves = "raises" if low > 0 else "lowers" if high < 0 else "does not clearly move"
        lines.append(f"A success {moves} focus ({result.focus_shift:+.3f}).")
    if result.replayed_success_rate != result.success_rate:
        lines.append(f"The defense is random: on a fresh draw, {words.percent(result.replayed_success_rate)} succeed.")
    if _unaware(result):
        lines.append(f"In this run, {_STATIC}")
    return lines


def _cost(cloud: CloudResult) -> float:
    return cloud.l2 if cloud.queries is None else cloud.queries


def _success_by_cost(result: AttackResult) -> Figure | None:
    """Plot the success rate within each budget, unless no success moved a point or asked the model."""
    costs = np.array([_cost(cloud) for cloud in result.clouds if cloud.success])
    if not costs.any():
        return None
    budgets = np.linspace(0, costs.max(), _STEPS + 1).tolist()
    rates = [(costs <= budget).sum() / result.samples for budget in budgets]
    name, amount = ("L2 distance", "this L2 distance") if result.queries is None else ("queries", "this many queries")
    picks = [
        Pick(x=budget, span=Span(measure="cost", high=np.nextafter(budget, np.inf), text=f"{name} up to {budget:.4g}"))
        for budget in budgets
    ]
    return Figure(
        name="success-by-cost",
        title="What success costs",
        caption=f"Successes that took at most {amount} in this run, over all clouds.",
        x_label=name,
        y_label="success rate",
        x_format=".4g",
        panels=[Panel(series=[Series(name=result.attack, mark="line", x=budgets, y=rates, colour=1)], picks=picks)],
    )


def _focus(result: AttackResult) -> Figure:
    values = np.array([(cloud.focus_before, cloud.focus_after) for cloud in result.clouds]).T
    edges = np.histogram_bin_edges(values, _BINS)
    centres = ((edges[:-1] + edges[1:]) / 2).tolist()
    clean, attacked = ((np.histogram(each, edges)[0] / len(each)).tolist() for each in values)
    series = [
        Series(name="clean", mark="area", x=centres, y=clean),
        Series(name="attacked", mark="bars", x=centres, y=attacked, colour=1),
    ]
    return Figure(
        name="focus-under-attack",
        title="Focus under attack",
        caption="In the undefended model, for all clouds, whether or not the attack succeeded.",
        x_label="focus",
        y_label="share of clouds",
        x_format=".3f",
        panels=[Panel(series=series, picks=bin_picks("attacked focus", edges.tolist(), centres, ".3f", {}))],
    )


def _outcome(cloud: CloudResult) -> int:
    if cloud.success and (cloud.before == cloud.label or cloud.target is not None):
        return 1 if cloud.flagged_after else 0
    return 3 if cloud.before == cloud.label else 2


def _reasons(cloud: CloudResult) -> list[str]:
    return judged.reasons_or_focus(cloud.flagged_after, cloud.reasons, Verdict(cloud.verdict_after).name.lower())


def _tags(cloud: CloudResult) -> Tags:
    verdict = Verdict(cloud.verdict_after).name.lower()
    return {
        "Outcome": _OUTCOMES[_outcome(cloud)],
        **judged.judged_tags(cloud.flagged_after, _reasons(cloud), verdict),
    }


def _browser(result: AttackResult) -> Browser:
    if not result.views:
        return Browser(note="No clouds were stored to browse; run `attack` with --html.")
    groups = [_tags(cloud) for cloud in result.clouds]
    rows = sorted(result.views, key=lambda row: (_outcome(result.clouds[row]), result.clouds[row].l2))
    note = "Successes that are not flagged come first, the least changed ahead."
    if not all(view.original for view in result.views.values()):
        note += " This file holds no original clouds, so both views show the attacked one."
    return Browser(
        note=note,
        filters={"Outcome": list(_OUTCOMES)} | judged.judged_filters(groups),
        cards=[_card(result, row) for row in rows],
        population=[(tags, 1) for tags in groups],
    )


def _changes(cloud: CloudResult) -> str:
    changes = []
    if cloud.dropped:
        changes.append(f"dropped {words.counted(cloud.dropped, 'point')}")
    if cloud.moved:
        changes.append(f"moved or added {words.counted(cloud.moved, 'point')}, at an L2 distance of {cloud.l2:.3g}")
    if changes:
        return f"The attack {words.listed(changes)}."
    return "The attack moved no point." if cloud.dropped is None else "The attack changed nothing."


def _card(result: AttackResult, row: int) -> Card:
    cloud, view = result.clouds[row], result.views[row]
    facts = {
        "answer before the attack": None if view.original else result.classes[cloud.before],
        "focus": f"{cloud.focus_after:.3f} (original {cloud.focus_before:.3f})",
        "queries": None if cloud.queries is None else f"{cloud.queries:,}",
        "target": None if cloud.target is None else result.classes[cloud.target],
        "test sample": str(cloud.index),
    }
    original, attacked = (
        Caption(heading=heading, text=result.classes[label], right=label == cloud.label)
        for heading, label in (("Original", cloud.before), ("Attacked", cloud.after))
    )
    return Card(
        title=result.classes[cloud.label],
        subtitle=_OUTCOMES[_outcome(cloud)],
        tags=_tags(cloud),
        before=original if view.original else attacked,
        after=attacked,
        facts={name: fact for name, fact in facts.items() if fact is not None},
        view=view,
        flag=judged.flag_text(cloud.flagged_after, _reasons(cloud)),
        done=_changes(cloud),
        measures={"attacked focus": cloud.focus_after} | ({"cost": _cost(cloud)} if cloud.success else {}),
    )
