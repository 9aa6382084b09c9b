"""What every result with a page has."""

from pathlib import Path

from pydantic import BaseModel

from focuskit.results.document import Records, Report
from focuskit.support import kinds
from focuskit.support.files import write_text
from focuskit.support.guard import guard
from focuskit.support.text import records_csv


class Reportable(BaseModel):
    """A result that has a page and a row per sample, and shows itself in a notebook."""

    def report(self) -> Report:
        """Give the findings, figures, tables and samples of the result."""
        raise NotImplementedError

    def records(self) -> Records:
        """Give a row for each sample, which `pandas.DataFrame` also takes."""
        raise NotImplementedError

    def write_csv(self, path: str | Path) -> None:
        """Write the rows of `records` as a CSV file."""
        write_text(guard(path, kinds.ROWS), records_csv(self.records()))

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
