"""The result of removing outliers from a file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from focuskit.results.base import Reportable
from focuskit.results.document import Records, Report
from focuskit.support.text import legible
from focuskit.view import View

_Name = Annotated[Path, AfterValidator(lambda path: Path(legible(path)))]


class Cleaning(Reportable):
    """The result of `clean`. Rows count from 0 in the input's own order, NaN rows included.

    Attributes:
        total: the input's rows, of which `invalid` are NaN or infinite and `kept` are neither that nor outliers.
        marked: whether outliers were marked in the output instead of removed.
        lost: what the input holds and the output's format cannot.
        outliers: their rows.
        view: for a page, if asked for.
    """

    format: Literal["focuskit-cleaning"] = "focuskit-cleaning"
    version: Literal[1] = 1
    file: _Name
    out: _Name
    method: str
    total: int
    invalid: int
    kept: int
    marked: bool
    lost: list[str]
    outliers: list[int]
    view: View | None = None

    def report(self) -> Report:
        from focuskit_pointcloud.outliers.report import cleaning_report

        return cleaning_report(self)

    def records(self) -> Records:
        from focuskit_pointcloud.outliers.report import cleaning_records

        return cleaning_records(self)
