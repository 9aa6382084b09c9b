"""A report as plain data, from which the page, the figure files and the table files are all drawn."""

import html
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from focuskit.support.files import write_text
from focuskit.view import MOST_BYTES, View

Tags = dict[str, str]
"""A value for each of some of the sample browser's filters."""
Records = Iterator[dict[str, str | float | None]]
"""Rows with the same keys."""


class Estimate(BaseModel):
    """A figure with its 95% interval."""

    value: float
    interval: tuple[float, float]


Cell = Estimate | str | int | float | None


class Stat(BaseModel):
    """A headline figure, and what it was before refocusing or an attack."""

    name: str
    value: str
    before: str | None = None


class Table(BaseModel):
    """`columns` maps each heading to the format of its numbers; `name` is the stem of exported files."""

    name: str
    title: str
    columns: dict[str, str]
    rows: list[list[Cell]]


class Series(BaseModel):
    """Values at positions `x`, which for `bars` and `area` are bin centres, evenly spaced on their axis.

    `colour` is a place in the palette, or None for grey. `hollow` makes lines dashed and markers open.
    """

    name: str
    mark: Literal["line", "dots", "bars", "area"]
    x: list[float]
    y: list[float]
    intervals: list[tuple[float, float] | None] | None = None
    colour: int | None = None
    hollow: bool = False


class Panel(BaseModel):
    """One pair of axes.

    Attributes:
        categories: if given, `x` counts them, and they run down the side.
        thresholds: positions to mark on the x axis.
        reference: a value to mark on the y axis.
        tags: what a click shows in the sample browser. The filter `x_tag` is set to the position clicked.
    """

    title: str = ""
    series: list[Series]
    categories: list[str] = []
    thresholds: list[float] = []
    reference: float | None = None
    tags: Tags = {}
    x_tag: str | None = None


class Figure(BaseModel):
    """Panels that share their axes and legend. `name` is the stem of exported files."""

    name: str
    title: str
    caption: str
    x_label: str = ""
    y_label: str
    x_format: str = "g"
    x_log: bool = False
    y_format: str = ".1%"
    panels: list[Panel]


class Caption(BaseModel):
    """The caption of one of a sample's two views."""

    heading: str
    text: str
    right: bool | None = None


class Card(BaseModel):
    """A sample in the browser: coloured by influence under `before`, kept and dropped under `after`."""

    title: str
    subtitle: str
    tags: Tags
    before: Caption
    after: Caption
    facts: dict[str, str]
    view: View | None


class Browser(BaseModel):
    """Samples, worst first. Those past the first 10 MB of views lose theirs.

    Attributes:
        filters: the values of each filter, in order.
        population: how many samples of the whole run have each combination of tags, if the cards are a selection.
        score: what the colours of the first view stand for.
    """

    note: str = ""
    filters: dict[str, list[str]] = {}
    cards: list[Card] = []
    population: list[tuple[Tags, int]] = []
    score: str = "influence"

    @field_validator("cards")
    @classmethod
    def _within_size(cls, cards: list[Card]) -> list[Card]:
        totals = accumulate(card.view.size if card.view else 0 for card in cards)
        fits = (total <= MOST_BYTES for total in totals)
        return [card if next(fits) else card.model_copy(update={"view": None}) for card in cards]


class Report(BaseModel):
    """The result of `report`. It opens with `headline` and `findings`, in plain words."""

    format: Literal["focuskit-report"] = "focuskit-report"
    version: Literal[1] = 1
    title: str
    headline: str
    findings: list[str]
    stats: list[Stat] = []
    settings: dict[str, str] = {}
    figures: list[Figure] = Field(default=[], repr=False)
    tables: list[Table] = Field(default=[], repr=False)
    browser: Browser = Field(default=Browser(), repr=False)

    def html(self) -> str:
        """One page that needs no other file and no network."""
        from focuskit.report.draw.page import render

        return render(self)

    def write_html(self, path: str | Path) -> None:
        """Write the page."""
        write_text(Path(path), self.html())

    def export(self, folder: str | Path, formats: Sequence[str] | None = None) -> list[Path]:
        """Write each figure as `svg` and `pdf` and each table as `csv`, `md` and `tex`, or only in `formats`."""
        from focuskit.report.draw.export import export

        return export(self, Path(folder), formats)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            f'style="width:100%;height:760px;border:0" srcdoc="{html.escape(self.html())}"></iframe>'
        )
