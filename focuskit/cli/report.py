"""`focuskit report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from focuskit.cli import options, outputs
from focuskit.support import kinds
from focuskit.support.errors import FocuskitError
from focuskit.support.guard import guard


def command(
    runs: Annotated[list[Path], Argument(metavar="RUN.json...", readable=False, help="Files that --json wrote.")],
    *,
    html: outputs.Html = None,
    export: Annotated[Path | None, Option(metavar="DIR", help="Write each figure and table as files.")] = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="NAME", help="Export only svg, pdf, csv, md or tex; may be repeated."),
    ] = None,
    csv: outputs.Csv = None,
    json: options.Json = None,
) -> None:
    """Show a saved run, or compare several.

    It needs neither the model nor the data.
    """
    from focuskit.report.runs import open_runs
    from focuskit.report.terminal import print_report

    if formats and export is None:
        raise FocuskitError("--format needs --export DIR")
    outputs.check_apart(runs, json=json, html=html, csv=csv)
    if json is not None:
        guard(json, kinds.REPORT, option="--json")  # a saved run is this command's input, and not its output
    result = open_runs(runs)
    report = result.report()
    written = [] if export is None else report.export(export, formats)
    options.write_json(json, report)
    if csv is not None:
        result.write_csv(csv)
    if html is not None:
        report.write_html(html)
    print_report(report)
    if export is not None:
        print(f"{len(written)} files in {export}")
