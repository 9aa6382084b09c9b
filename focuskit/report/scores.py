"""The tables of one analysis or of several, which the page, the terminal and the exported files share."""

from focuskit.report import plots, words
from focuskit.report.measures import CORRUPTED, SIDES, Measures, Runs, sides
from focuskit.results.document import Cell, Estimate, Table

OVERALL = {
    "clean_accuracy": ("clean accuracy", ".1%"),
    "corrupted_accuracy": ("corrupted accuracy", ".1%"),
    "mce": ("mCE", ".3f"),
    "rmce": ("RmCE", ".3f"),
}


def corruptions(run: Measures) -> Table:
    """Tabulate accuracy, corruption error and focus for each corruption."""
    rows: list[list[Cell]] = []
    for row in run.analysis.corruptions:
        accuracy = [_estimate(score, "accuracy") for score in (row.plain, row.refocused)]
        focus = row.mean_focus, row.over_focused, row.under_focused
        rows.append([row.name, *accuracy, row.plain.ce, row.refocused.ce, *focus])
    columns = {"corruption": "", "plain": ".1%", "refocused": ".1%", "CE plain": ".3f", "CE refocused": ".3f"}
    columns |= {"mean focus": ".3f", "over-focused": ".1%", "under-focused": ".1%"}
    baseline = run.analysis.baseline
    note = f"CE is relative to {baseline.name}." if baseline and run.corruptions else ""
    table = Table(name="corruptions", title="Accuracy and focus by corruption", columns=columns, rows=rows, note=note)
    return without_empty_columns(table)


def gains(run: Measures) -> Table:
    """Tabulate what refocusing wins on each corruption."""
    names = {name: name for name in run.names} | ({"all corruptions": CORRUPTED} if len(run.corruptions) > 1 else {})
    rows: list[list[Cell]] = [[label, run.gain(name)] for label, name in names.items()]
    columns = {"corruption": "", "gain": "+.1%"}
    return Table(name="gains", title="What refocusing gains in accuracy", columns=columns, rows=rows, note=words.STARS)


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
    columns = list(table.columns.items())
    rows = [[row[at] for at in filled] for row in table.rows]
    return table.model_copy(update={"columns": dict(columns[at] for at in filled), "rows": rows})


def _estimate(holder: object, field: str) -> Estimate | None:
    value = getattr(holder, field)
    return None if value is None else Estimate(value=value, interval=getattr(holder, f"{field}_interval"))
