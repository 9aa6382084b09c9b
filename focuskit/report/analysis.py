"""The report of an analysis."""

from collections import Counter
from collections.abc import Mapping

from focuskit.report import findings, plots, words
from focuskit.report.measures import SIDES, Measures
from focuskit.results.analysis import CLEAN, OUTCOMES, Analysis, Example, SetResult
from focuskit.results.document import Browser, Caption, Card, Cell, Estimate, Report, Stat, Table, Tags
from focuskit.verdict.rules import Verdict

OVERALL = {
    "clean_accuracy": ("clean accuracy", ".1%"),
    "corrupted_accuracy": ("corrupted accuracy", ".1%"),
    "mce": ("mCE", ".3f"),
    "rmce": ("RmCE", ".3f"),
}
_OUTCOMES = {
    "broken": "broken by refocusing",
    "wrong": "wrong either way",
    "fixed": "fixed by refocusing",
    "right": "right either way",
}


def analysis_report(analysis: Analysis) -> Report:
    """Findings, the paper's figures, tables and the worst samples."""
    run = Measures(analysis)
    runs = {analysis.model: run}
    errors, by_focus = plots.errors(runs), plots.accuracy_by_focus(run)
    figures = [plots.accuracy(runs), errors or by_focus, plots.histograms(run), plots.shifts(runs), errors and by_focus]
    return Report(
        title=f"{analysis.model} on {analysis.data}",
        headline=findings.headline(run),
        findings=findings.findings(run),
        stats=[
            Stat(name=name, value=f"{value:{style}}", before=f"{getattr(analysis.plain, field):{style}}")
            for field, (name, style) in OVERALL.items()
            if (value := getattr(analysis.refocused, field)) is not None
        ],
        settings=settings(analysis),
        figures=[figure for figure in (*figures, plots.levels(runs)) if figure],
        tables=[overall_table(runs), _corruption_table(run), *error_tables(runs)],
        browser=browser({analysis.model: analysis}),
    )


def settings(analysis: Analysis) -> dict[str, str]:
    """How the run was made."""
    return {
        "model": analysis.model,
        "data": analysis.data,
        "samples": f"{len(analysis.indices):,} in each of {words.counted(len(analysis.sets), 'set')}",
        "influence": analysis.influence,
        "policy": analysis.policy,
        "verdicts": words.rule(analysis.rule),
        "seed": str(analysis.seed),
    }


def overall_table(runs: plots.Runs) -> Table:
    """A row for each run, plain and refocused."""
    summaries = {f"{label}, {side}": getattr(run.analysis, side) for label, run in runs.items() for side in SIDES}
    fields = [field for field in OVERALL if any(getattr(each, field) is not None for each in summaries.values())]
    rows: list[list[Cell]] = [
        [label, *(_estimate(each, field) for field in fields)] for label, each in summaries.items()
    ]
    return Table(
        name="overall", title="Overall", columns={"run": ""} | dict(map(OVERALL.__getitem__, fields)), rows=rows
    )


def error_tables(runs: plots.Runs) -> list[Table]:
    """The figure of corruption errors in numbers, if there is one."""
    if (figure := plots.errors(runs)) is None:
        return []
    names = figure.panels[0].categories
    rows: list[list[Cell]] = []
    for series in figure.panels[0].series:
        values = dict(zip(series.x, series.y, strict=True))
        rows.append([series.name, *(values.get(at) for at in range(len(names)))])
    return [Table(name="corruption-error", title="CE", columns={"method": ""} | dict.fromkeys(names, ".3f"), rows=rows)]


def browser(analyses: Mapping[str, Analysis], share: float = 1) -> Browser:
    """The stored examples of each run, or the first `share` of each set's."""
    ranked, population = [], []
    for label, analysis in analyses.items():
        for each in analysis.sets:
            outcomes = each.outcomes().tolist()
            groups = Counter(zip(outcomes, each.verdict, strict=True))
            population += [(_tags(label, each, *group), count) for group, count in groups.items()]
            for example in each.examples[: int(share * len(each.examples))]:
                tags = _tags(label, each, outcomes[example.row], each.verdict[example.row])
                card = _card(analysis, each, example, tags, {"run": label} if len(analyses) > 1 else {})
                ranked.append(((outcomes[example.row], example.truth), card))
    if not ranked:
        return Browser(note="No samples were stored to browse; run `analyze` with --html or --examples N.")
    filters = {
        name: list(dict.fromkeys(tags[name] for tags, _ in population)) for name in ("Run", "Corruption", "Level")
    }
    return Browser(
        note="The page holds the worst samples of each set, verdict and outcome, so they are not typical. "
        "They are ordered by outcome, then by the probability of the right class after refocusing.",
        filters=filters | {"Verdict": list(words.VERDICTS.values()), "Outcome": list(_OUTCOMES.values())},
        cards=[card for _, card in sorted(ranked, key=lambda pair: pair[0])],
        population=population,
    )


def _tags(label: str, each: SetResult, outcome: int, verdict: int) -> Tags:
    return {
        "Run": label,
        "Corruption": each.corruption,
        "Level": str(each.level),
        "Verdict": words.VERDICTS[Verdict(verdict).name.lower()],
        "Outcome": _OUTCOMES[OUTCOMES[outcome]],
    }


def _card(analysis: Analysis, each: SetResult, example: Example, tags: Tags, facts: dict[str, str]) -> Card:
    row, answers = example.row, []
    for side in SIDES:
        predicted = getattr(each, side)[row]
        text = f"{analysis.classes[predicted]} ({getattr(example, side):.0%})"
        answers.append(Caption(heading=side.capitalize(), text=text, right=predicted == each.label[row]))
    expected = analysis.profile.moments([each.size[row]])[0][0]
    facts = facts | {
        "outcome": tags["Outcome"],
        "verdict": f"{tags['Verdict']} (p = {each.p_value[row]:.2g})",
        "focus": f"{each.focus[row]:.3f} (usual {expected:.3f})",
        "kept": f"{each.kept[row]:,} of {each.size[row]:,}",
    }
    if damaged := example.view.damage():
        facts["damage dropped"] = "{:,} of {:,}".format(*damaged)
    return Card(
        title=analysis.classes[each.label[row]],
        subtitle=CLEAN if each.corruption == CLEAN else f"{each.corruption} {each.level}",
        tags=tags,
        before=answers[0],
        after=answers[1],
        facts=facts | {"test sample": str(analysis.indices[row])},
        view=example.view,
    )


def _corruption_table(run: Measures) -> Table:
    rows: list[list[Cell]] = []
    for row in run.analysis.corruptions:
        scores = (_estimate(score, "accuracy") for score in (row.plain, row.refocused))
        rows.append([row.name, *scores, run.gain(row.name), row.mean_focus, row.over_focused, row.under_focused])
    columns = {"corruption": "", "plain": ".1%", "refocused": ".1%", "gain": "+.1%", "mean focus": ".3f"}
    columns |= dict.fromkeys(("over-focused", "under-focused"), ".1%")
    return Table(name="corruptions", title="Accuracy and focus by corruption", columns=columns, rows=rows)


def _estimate(holder: object, field: str) -> Estimate | None:
    value = getattr(holder, field)
    return None if value is None else Estimate(value=value, interval=getattr(holder, f"{field}_interval"))
