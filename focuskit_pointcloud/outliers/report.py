"""The report of removing outliers from a file."""

from focuskit.report import words
from focuskit.report.terms import terms
from focuskit.results.document import Browser, Caption, Card, Report, Stat, Table
from focuskit_pointcloud.outliers.result import Cleaning


def cleaning_report(result: Cleaning) -> Report:
    """Say how many points went, and which."""
    found, valid, name = len(result.outliers), result.total - result.invalid, result.file.name
    counts = {"points": valid, "outliers": found, "kept": result.kept}
    if result.invalid:
        counts["rows without a point"] = result.invalid
    fate = "marked in" if result.marked else "left out of"
    findings = [f"Outliers were found by the {result.method} method, and are {fate} {result.out}.", *result.notes]
    if result.invalid:
        findings.append(
            f"The file has {result.total:,} rows. The {result.invalid:,} that are NaN, infinite or missing returns "
            "are not counted as points."
        )
    if result.lost:
        findings.append(f"The output's format cannot hold {words.listed(result.lost)}.")
    browser = Browser(note="No view was stored; run `clean` with --html.")
    if result.view is not None:
        card = Card(
            title=name,
            subtitle=result.method,
            tags={},
            before=Caption(heading="Input", text=words.counted(valid, "point")),
            after=Caption(heading="Kept", text=words.counted(result.kept, "point")),
            facts={},
            view=result.view,
        )
        thinned = (
            f"The views show only {result.view.count:,} of the points. "
            "Outliers are thinned last, so they look denser than they are."
        )
        browser = Browser(cards=[card], score="outlier score", note=thinned if result.view.count < valid else "")
    return Report(
        title=f"outliers in {name}",
        headline=f"{name} has {words.counted(found, 'outlier')} among {valid:,} points ({found / max(valid, 1):.2%}).",
        findings=findings,
        stats=[Stat(name=kind, value=f"{count:,}") for kind, count in counts.items()],
        settings={"file": str(result.file), "output": str(result.out), "method": result.method},
        terms=terms("outlier score"),
        tables=[
            Table(
                name="points",
                title="Points",
                columns={"file": ""} | dict.fromkeys(counts, ","),
                rows=[[name, *counts.values()]],
            )
        ],
        browser=browser,
    )
