"""The report of an attack run."""

from collections import Counter

import numpy as np

from focuskit.report import words
from focuskit.results.document import (
    Browser,
    Caption,
    Card,
    Cell,
    Estimate,
    Figure,
    Panel,
    Records,
    Report,
    Series,
    Stat,
    Table,
    Tags,
)
from focuskit.verdict.rules import Verdict
from focuskit_pointcloud.attacks.result import LINES, AttackResult, CloudResult

_OUTCOMES = ("fooled", "fooled and flagged", "wrong already", "resisted")
_BINS, _STEPS = 24, 20


def attack_report(result: AttackResult) -> Report:
    """How often the attack succeeds, at what cost, and whether focus notices."""
    against = "the undefended model" if result.defense == "none" else f"the defense {result.defense}"
    clouds = words.counted(result.samples, "cloud")
    lines = {name: line for name, line in LINES.items() if getattr(result, name) is not None}
    stats = ("clean_accuracy", "success_rate", "undetected_success_rate", "queries" if "queries" in lines else "l2")
    rates = [name for name, (_, style) in lines.items() if style.endswith("%")]
    tables = (
        _table(result, "rate", ".1%", rates),
        _table(result, "measure", ".4g", [name for name in lines if name not in rates]),
    )
    settings = {name: getattr(result, name) for name in ("model", "surrogate", "data", "attack", "defense", "seed")}
    settings |= {"gradients": "through the defense" if result.adaptive else "static", "clouds": result.samples}
    return Report(
        title=f"{result.attack} against {result.model} on {result.data}",
        headline=f"{result.attack} succeeds on {result.success_rate:.1%} of {clouds} against {against}.",
        findings=_findings(result),
        stats=[
            Stat(name=lines[name][0], value=f"{getattr(result, name):{lines[name][1]}}")
            for name in stats
            if name in lines
        ],
        settings={name: str(value) for name, value in (settings | result.settings).items() if value is not None},
        figures=[_success_by_cost(result), _focus(result)],
        tables=[table for table in tables if table.rows],
        browser=_browser(result),
    )


def attack_records(result: AttackResult) -> Records:
    """A row for each cloud, with classes and verdicts by name."""
    for cloud in result.clouds:
        row = cloud.model_dump()
        row |= {
            name: result.classes[row[name]] for name in ("label", "target", "before", "after") if row[name] is not None
        }
        yield row | {name: Verdict(row[name]).name.lower() for name in ("verdict_before", "verdict_after")}


def _table(result: AttackResult, kind: str, style: str, names: list[str]) -> Table:
    rows: list[list[Cell]] = [[LINES[name][0], _figure(result, name)] for name in names]
    return Table(name=f"{kind}s", title=f"{kind.capitalize()}s", columns={kind: "", "value": style}, rows=rows)


def _figure(result: AttackResult, name: str) -> Cell:
    value, interval = getattr(result, name), getattr(result, f"{name}_interval", None)
    return value if interval is None else Estimate(value=value, interval=interval)


def _findings(result: AttackResult) -> list[str]:
    lines = [f"The model is right on {result.clean_accuracy:.1%} of the clouds before the attack."]
    if result.success_rate_correct is not None:
        goal = "reaches its target on" if result.targeted else "fools it on"
        lines[0] += f" The attack {goal} {result.success_rate_correct:.1%} of those."
    if result.moved:
        lines.append(f"A success moves or adds {result.moved:,.0f} points, at a mean L2 distance of {result.l2:.3g}.")
    if result.queries is not None:
        lines.append(f"It asks the model {result.queries:,.1f} times a cloud.")
    if result.focus_shift is not None and result.focus_shift_interval is not None:
        low, high = result.focus_shift_interval
        moves = "raises" if low > 0 else "lowers" if high < 0 else "does not clearly move"
        lines.append(
            f"A success {moves} focus ({result.focus_shift:+.3f}). Focus flags {result.detection_rate:.1%} of the "
            f"successes and {result.false_alarm_rate:.1%} of the clean clouds."
        )
    if result.replayed_success_rate != result.success_rate:
        lines.append(f"The defense is random: on a fresh draw, {result.replayed_success_rate:.1%} succeed.")
    if result.defense != "none" and not result.adaptive and result.queries is None:
        lines.append("The attack did not know of the defense. An adaptive one may succeed more often.")
    return lines


def _success_by_cost(result: AttackResult) -> Figure:
    queried = result.queries is not None
    costs = np.array([(cloud.queries or 0) if queried else cloud.l2 for cloud in result.clouds if cloud.success])
    budgets = np.linspace(0, costs.max(initial=0) or 1, _STEPS + 1)
    rates = (costs <= budgets[:, None]).sum(axis=1) / result.samples
    cost = "queries" if queried else "L2 distance"
    return Figure(
        name="success-by-cost",
        title="What success costs",
        caption=f"Successes that took at most this {'many ' * queried}{cost} in this run, over all clouds.",
        x_label=cost,
        y_label="success rate",
        x_format=".4g",
        panels=[
            Panel(series=[Series(name=result.attack, mark="line", x=budgets.tolist(), y=rates.tolist(), colour=1)])
        ],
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
        panels=[Panel(series=series)],
    )


def _outcome(cloud: CloudResult) -> int:
    if cloud.success and (cloud.before == cloud.label or cloud.target is not None):
        return int(cloud.verdict_after != 0)
    return 3 if cloud.before == cloud.label else 2


def _tags(outcome: int, verdict: int) -> Tags:
    return {"Verdict": words.VERDICTS[Verdict(verdict).name.lower()], "Outcome": _OUTCOMES[outcome]}


def _browser(result: AttackResult) -> Browser:
    if not result.views:
        return Browser(note="No clouds were stored to browse; run `attack` with --html.")
    groups = Counter((_outcome(cloud), cloud.verdict_after) for cloud in result.clouds)
    rows = sorted(result.views, key=lambda row: (_outcome(result.clouds[row]), result.clouds[row].l2))
    return Browser(
        note="Both views show the attacked cloud. Successes that focus misses come first, the least changed ahead.",
        filters={"Verdict": list(words.VERDICTS.values()), "Outcome": list(_OUTCOMES)},
        cards=[_card(result, row) for row in rows],
        population=[(_tags(*group), count) for group, count in groups.items()],
    )


def _card(result: AttackResult, row: int) -> Card:
    cloud = result.clouds[row]
    tags = _tags(_outcome(cloud), cloud.verdict_after)
    facts = {
        "verdict": tags["Verdict"],
        "focus": f"{cloud.focus_after:.3f} (clean {cloud.focus_before:.3f})",
        "L2 distance": f"{cloud.l2:.3g}",
        "points moved": f"{cloud.moved:,}",
        "queries": None if cloud.queries is None else f"{cloud.queries:,}",
        "target": None if cloud.target is None else result.classes[cloud.target],
        "test sample": str(cloud.index),
    }
    before, after = (
        Caption(heading=heading, text=result.classes[label], right=label == cloud.label)
        for heading, label in (("Answer when clean", cloud.before), ("Answer under attack", cloud.after))
    )
    return Card(
        title=result.classes[cloud.label],
        subtitle=tags["Outcome"],
        tags=tags,
        before=before,
        after=after,
        facts={name: fact for name, fact in facts.items() if fact is not None},
        view=result.views[row],
    )
