"""A report as plain data, from which the page, the figure files and the table files are all drawn."""

import html
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from focuskit.support import kinds
from focuskit.support.files import write_text
from focuskit.support.guard import guard
from focuskit.view import MOST_BYTES, View

Tags = dict[str, str | list[str]]
"""A value, or several, for each of some of the sample browser's filters."""
Records = Iterator[dict[str, str | float | None]]
"""Rows with the same keys."""


class Estimate(BaseModel):
    """A figure with its 95% interval. A difference also says whether it is `significant`."""

    value: float
    interval: tuple[float, float]
    significant: bool | None = None


Cell = Estimate | str | int | float | None


class Stat(BaseModel):
    """A headline figure, what it was before refocusing or an attack, and a few words that explain it."""

    name: str
    value: str
    before: str | None = None
    note: str = ""


class Table(BaseModel):
    """Rows of cells under headings.

    Attributes:
        name: the stem of exported files.
        columns: the format of the numbers under each heading, or "" for text.
        row_formats: the format of the numbers in each row, if it goes by the row and not by the column.
        note: what a reader needs to know to read the table.
        main: whether the table stands at the top of the page, and on the terminal.
    """

    name: str
    title: str
    columns: dict[str, str]
    rows: list[list[Cell]]
    row_formats: list[str] = []
    note: str = ""
    main: bool = False


class Series(BaseModel):
    """Values at positions `x`, which for `bars` and `area` are bin centres, evenly spaced on their axis.

    A `curve` is a line without markers. `colour` is a place in the palette, or None for grey.
    `hollow` makes lines dashed and markers open.
    """

    name: str
    mark: Literal["line", "curve", "dots", "bars", "area"]
    x: list[float]
    y: list[float]
    intervals: list[tuple[float, float] | None] | None = None
    colour: int | None = None
    hollow: bool = False


class Span(BaseModel):
    """The samples whose `measure` is at least `low` and below `high`. None leaves that end open."""

    measure: str
    low: float | None = None
    high: float | None = None
    text: str


class Pick(BaseModel):
    """The samples that a click at the position `x` of a panel opens, in place of those of the panel's own tags."""

    x: float
    tags: Tags = {}
    span: Span | None = None


class Panel(BaseModel):
    """One pair of axes.

    Attributes:
        categories: if given, `x` counts them, and they run down the side.
        thresholds: positions to mark on the x axis.
        reference: a value to mark on the y axis.
        tags: what a click shows in the sample browser. The filter `x_tag` is set to the position clicked.
        picks: the positions at which a click shows other samples than these.
    """

    title: str = ""
    series: list[Series]
    categories: list[str] = []
    thresholds: list[float] = []
    reference: float | None = None
    tags: Tags = {}
    x_tag: str | None = None
    picks: list[Pick] = []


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
    """A sample in the browser, with a view under each of the captions `before` and `after`.

    Attributes:
        flag: why the sample is flagged, or nothing if it is not.
        done: what was done to it.
        measures: its places on the axes of the figures.
        classes: the names of the classes, if the view has one for each element.
    """

    title: str
    subtitle: str
    tags: Tags
    before: Caption
    after: Caption
    facts: dict[str, str]
    view: View | None
    flag: str = ""
    done: str = ""
    measures: dict[str, float] = {}
    classes: list[str] = []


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


class Trials(BaseModel):
    """What happened to each sample of a run, for a comparison with other runs to test.

    Attributes:
        conditions: what a user would change between runs, such as the model or the defense.
        samples: a name for each sample, which is the same in every run that saw it.
        rates: for each thing that is counted, whether it holds of each sample. The first is the main one.
        answers: the answer to each sample, if there are no labels to judge it by.
        caveat: what a comparison has to say of this run, as the end of a sentence.
    """

    conditions: dict[str, str]
    samples: list[str]
    rates: dict[str, list[bool]]
    answers: list[str] = []
    caveat: str = ""


class Report(BaseModel):
    """The result of `report`. It opens with `headline` and `findings`, in plain words.

    Attributes:
        sections: further findings by their headline, in a report that joins the results of several commands.
        terms: what the words on the page mean.
    """

    format: Literal["focuskit-report"] = "focuskit-report"
    version: Literal[1] = 1
    title: str
    headline: str
    findings: list[str]
    sections: dict[str, list[str]] = {}
    stats: list[Stat] = []
    settings: dict[str, str] = {}
    terms: dict[str, str] = Field(default={}, repr=False)
    trials: Trials | None = Field(default=None, repr=False)
    figures: list[Figure] = Field(default=[], repr=False)
    tables: list[Table] = Field(default=[], repr=False)
    browser: Browser = Field(default=Browser(), repr=False)

    def html(self) -> str:
        """Give one page that needs no other file and no network."""
        from focuskit.report.draw.page import render

        return render(self)

    def write_html(self, path: str | Path) -> None:
        """Write the page."""
        write_text(guard(path, kinds.PAGE), self.html())

    def export(self, folder: str | Path, formats: Sequence[str] | None = None) -> list[Path]:
        """Write each figure as `svg` and `pdf` and each table as `csv`, `md` and `tex`, or only in `formats`."""
        from focuskit.report.draw.export import export

        return export(self, Path(folder), formats)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            f'style="width:100%;height:760px;border:0" srcdoc="{html.escape(self.html())}"></iframe>'
        )
