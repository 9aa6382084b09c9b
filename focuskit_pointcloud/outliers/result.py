"""The result of removing outliers from a file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from focuskit.results.base import Reportable
from focuskit.results.document import Records, Report
from focuskit.support.text import legible
from focuskit.view import View

_Name = Annotated[Path, AfterValidator(lambda path: Path(legible(path)))]


class Cleaning(Reportable):
    """The result of `clean`. Rows count from 0 in the input's own order, NaN rows included.

    Attributes:
        method: the method that scored the points, so never `auto`.
        sensor: where the method took the sensor to be, if it needs one.
        notes: what was inferred about the cloud, in sentences.
        total: the input's rows, of which `invalid` hold no point and `kept` are neither that nor outliers.
        marked: whether outliers were marked in the output instead of removed.
        lost: what the input holds and the output's format cannot.
        outliers: the rows of the outliers.
        view: what a page needs to draw the cloud, if `views=True` asked for it.
    """

    format: Literal["focuskit-cleaning"] = "focuskit-cleaning"
    version: Literal[1] = 1
    file: _Name
    out: _Name
    method: str
    sensor: tuple[float, float, float] | None = None
    notes: list[str] = Field(default_factory=list)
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
        counts = {"total": self.total, "invalid": self.invalid, "outliers": len(self.outliers), "kept": self.kept}
        yield {"file": str(self.file), "out": str(self.out), "method": self.method, **counts}
