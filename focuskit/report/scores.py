"""The tables of one analysis or of several, which the page, the terminal and the exported files share."""

from collections.abc import Sequence

from focuskit.report import plots, words
from focuskit.report.judged import reason_name, reason_sentences
from focuskit.report.measures import CORRUPTED, SIDES, Measures, Runs, sides, tested
from focuskit.results.analysis import StepGain
from focuskit.results.document import Cell, Estimate, Table

OVERALL = {
    "clean_accuracy": ("clean accuracy", ".1%"),
    "corrupted_accuracy": ("corrupted accuracy", ".1%"),
    "mce": ("mCE", ".3f"),
    "rmce": ("RmCE", ".3f"),
}


def corruptions(run: Measures) -> Table:
    """Tabulate accuracy, corruption error, focus and flags for each corruption."""
    rows: list[list[Cell]] = []
    for row in run.analysis.corruptions:
        accuracy = [_estimate(score, "accuracy") for score in (row.plain, row.refocused)]
        focus = row.mean_focus, row.over_focused, row.under_focused, run.flagged(row.name)
        rows.append([row.name, *accuracy, row.plain.ce, row.refocused.ce, *focus])
    columns = {"corruption": "", "plain": ".1%", "refocused": ".1%", "CE plain": ".3f", "CE refocused": ".3f"}
    columns |= {"mean focus": ".3f", "over-focused": ".1%", "under-focused": ".1%", "flagged": ".1%"}
    baseline = run.analysis.baseline
    note = f"CE is relative to {baseline.name}." if baseline and run.corruptions else ""
    table = Table(name="corruptions", title="Accuracy and focus by corruption", columns=columns, rows=rows, note=note)
    return without_empty_columns(table)


def gains(run: Measures) -> Table:
    """Tabulate what refocusing gains on each corruption, split by edit if the policy has several steps."""
    names = {name: name for name in run.names} | ({"all corruptions": CORRUPTED} if len(run.corruptions) > 1 else {})
    steps = named_steps(run)
    split = steps if len(steps) > 1 else {}
    rows: list[list[Cell]] = [
        [label, run.gain(name), *(step_gain(step, name) for step in split.values())] for label, name in names.items()
    ]
    total = f"gain ({next(iter(steps))})" if len(steps) == 1 else "gain"
    order = f"The steps are {words.listed(step.name for step in split.values())}. " if split else ""
    credit = "Each is credited with what it adds after those to its left. " if split else ""
    return Table(
        name="gains",
        title="What refocusing gains in accuracy" + (", by edit" if split else ""),
        columns={"corruption": ""} | dict.fromkeys([total, *split], "+.1%"),
        rows=rows,
        note=order + credit + words.STARS,
    )


def named_steps(run: Measures) -> dict[str, StepGain]:
    """Name each step of the policy by what it does, and number the steps if two do the same."""
    steps = run.analysis.steps
    if len({step.action for step in steps}) == len(steps):
        return {step.action: step for step in steps}
    return {f"{step.action} ({at})": step for at, step in enumerate(steps, 1)}


def step_gain(step: StepGain, name: str | None) -> Estimate:
    """Give what one step adds to accuracy under a corruption."""
    gain = step.corrupted if name is None else step.corruptions[name]
    assert gain is not None
    return tested(gain.gain, gain.interval)


def overlaps(run: Measures) -> Table | None:
    """Tabulate mIoU for each corruption, if answers have several parts."""
    if not run.partial:
        return None
    rows: list[list[Cell]] = [
        [row.name, _estimate(row.plain, "miou"), _estimate(row.refocused, "miou")] for row in run.analysis.corruptions
    ]
    columns = {"corruption": ""} | dict.fromkeys(SIDES, ".1%")
    return Table(name="miou", title="Mean intersection over union (mIoU)", columns=columns, rows=rows)


def reasons(run: Measures) -> Table | None:
    """Tabulate the share of each corruption's samples that is flagged for each reason."""
    found = sorted({reason for each in run.analysis.sets for reason in each.reasons})
    if not found:
        return None
    kinds = list(dict.fromkeys(map(reason_name, found)))  # two reasons may have one name
    rows: list[list[Cell]] = []
    for name in run.names:
        samples = [set(map(reason_name, own)) for each in run.sets(name) for own in each.reasons_by_row()]
        shares = [sum(kind in own for own in samples) / len(samples) for kind in kinds]
        rows.append([name, run.flagged(name), *shares])
    return Table(
        name="reasons",
        title="Why samples are flagged",
        columns={"corruption": ""} | dict.fromkeys(["flagged", *kinds], ".1%"),
        rows=rows,
        note=f"A sample may have several reasons. {reason_sentences(found)}",
    )


def overall(run: Measures) -> Table:
    """Tabulate the overall figures of one run, with a column for plain and one for refocused."""
    summaries = [getattr(run.analysis, side) for side in SIDES]
    fields = [field for field in OVERALL if getattr(summaries[0], field) is not None]
    return Table(
        name="overall",
        title="Overall",
        columns={"": ""} | dict.fromkeys(SIDES, ".3f"),
        rows=[[OVERALL[field][0], *(_estimate(each, field) for each in summaries)] for field in fields],
        row_formats=[OVERALL[field][1] for field in fields],
    )


def overall_by_run(runs: Runs) -> Table:
    """Tabulate the overall figures with a row for each run, and then the published mCEs."""
    rows: list[list[Cell]] = [
        [name, *(_estimate(side.summary, field) for field in OVERALL)] for name, side in sides(runs).items()
    ]
    judged = [run.analysis for run in runs.values() if run.analysis.refocused.mce is not None]
    for method, row in (judged[0].published if judged else {}).items():
        rows.append([f"{method} (published)", None, None, plots.with_mean(row)["mCE"], None])
    columns = {"run": ""} | dict(OVERALL.values())
    return without_empty_columns(Table(name="overall", title="Overall", columns=columns, rows=rows, main=True))


def errors(runs: Runs) -> Table | None:
    """Tabulate the figure of corruption errors, if there is one."""
    figure = plots.errors(runs)
    if figure is None:
        return None
    names = figure.panels[0].categories
    rows: list[list[Cell]] = []
    for series in figure.panels[0].series:
        values = dict(zip(series.x, series.y, strict=True))
        rows.append([series.name, *(values.get(at) for at in range(len(names)))])
    columns = {"method": ""} | dict.fromkeys(names, ".3f")
    return Table(name="corruption-error", title="Corruption error (CE)", columns=columns, rows=rows)


def without_empty_columns(table: Table) -> Table:
    """Leave out the columns that have no value in any row."""
    filled = [at for at in range(len(table.columns)) if any(row[at] is not None for row in table.rows)]
    return only_columns(table, filled)


def only_columns(table: Table, places: Sequence[int]) -> Table:
    """Keep the columns at these places."""
    columns = list(table.columns.items())
    rows = [[row[at] for at in places] for row in table.rows]
    return table.model_copy(update={"columns": dict(columns[at] for at in places), "rows": rows})


def _estimate(holder: object, field: str) -> Estimate | None:
    value = getattr(holder, field)
    return None if value is None else Estimate(value=value, interval=getattr(holder, f"{field}_interval"))
