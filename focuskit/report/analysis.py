"""The report of an analysis."""

from focuskit.report import findings, plots, samples, scores, words
from focuskit.report.draw.tables import shown
from focuskit.report.measures import Measures
from focuskit.report.terms import terms
from focuskit.results.analysis import Analysis
from focuskit.results.document import Report, Stat

_NOTES = {
    "mce": "Errors under corruption against a baseline's. Lower is better.",
    "rmce": "The same for the errors that corruption adds.",
}


def analysis_report(analysis: Analysis) -> Report:
    """Give the findings, the figures, the tables and the worst samples."""
    run = Measures(analysis)
    runs = {analysis.model: run}
    figures = (
        plots.accuracy(runs),
        plots.errors(runs),
        plots.shifts(runs),
        plots.accuracy_by_focus(run),
        plots.histograms(run),
        plots.levels(runs),
    )
    tables = (
        scores.overall(run),
        scores.corruptions(run),
        scores.overlaps(run),
        scores.gains(run),
        scores.reasons(run),
        scores.errors(runs),
    )
    return Report(
        title=f"{analysis.model} on {analysis.data}, {words.counted(len(analysis.indices), 'sample')} a set",
        headline=findings.headline(run),
        findings=findings.findings(run),
        stats=_stats(analysis),
        settings=settings(analysis) | inferred(analysis),
        terms=analysis_terms(analysis),
        figures=[figure for figure in figures if figure],
        tables=[table for table in tables if table],
        browser=samples.browser(runs),
    )


def settings(analysis: Analysis) -> dict[str, str]:
    """Say how the run was made."""
    return {
        "model": analysis.model,
        "data": analysis.data,
        "samples": f"{len(analysis.indices):,} in each of {words.counted(len(analysis.sets), 'set')}",
        "influence": analysis.influence,
        "policy": analysis.policy,
        "verdicts": words.rule(analysis.rule),
        "seed": str(analysis.seed),
    }


def inferred(analysis: Analysis) -> dict[str, str]:
    """Say what was found out about the model and about the data, if anything was."""
    found = {"about the model": analysis.network, "about the data": "; ".join(analysis.notes)}
    return {name: text for name, text in found.items() if text}


def analysis_terms(analysis: Analysis) -> dict[str, str]:
    """Define the words on the page of this analysis."""
    errors = ("CE", "mCE", "RmCE") if analysis.baseline else ()
    overlap = ("mIoU",) if analysis.sets[0].partial else ()
    return terms("focus", "flagged", "plain", "refocused", *overlap, *errors, "element", "influence", "p-value")


def _stats(analysis: Analysis) -> list[Stat]:
    stats = []
    for field, (name, style) in scores.OVERALL.items():
        before, after = getattr(analysis.plain, field), getattr(analysis.refocused, field)
        if after is not None:
            stats.append(
                Stat(name=name, value=shown(after, style), before=shown(before, style), note=_NOTES.get(field, ""))
            )
    clean = analysis.corruptions[0]
    if clean.plain.miou is not None:
        stats.append(
            Stat(name="clean mIoU", value=shown(clean.refocused.miou, ".1%"), before=shown(clean.plain.miou, ".1%"))
        )
    return stats
