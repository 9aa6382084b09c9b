"""Drawing figures with matplotlib: whole for a paper, and panel by panel for the page."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib import figure, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from focuskit.report.draw.tables import shown
from focuskit.results.document import Estimate, Figure, Panel, Pick, Series

# Okabe and Ito's colours, which stay apart under colour blindness; each also has its own marker.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^DvP*X"
_GLYPHS = "●■▲◆▼✚★✖"
_SIGNS = {"bars": "█", "area": "█", "curve": "━"}  # in the legend, for marks without a marker
_GREY, _INK = "#9aa3ad", "#39424e"
_SMALL, _LARGE = (2.7, 2.0), (5.2, 3.3)  # inches
_COLUMNS = 4
_LONGEST_LABEL = 26
_STYLE = {
    "font.size": 8.5,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "focuskit",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.axisbelow": True,
    "axes.labelpad": 5.5,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "grid.color": "#e6e9ed",
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), _GREY),
}
_UNDATED: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}
FORMATS = tuple(_UNDATED)


class Key(NamedTuple):
    """An entry of the page's legend."""

    name: str
    colour: str
    glyph: str
    hollow: bool


class Drawn(NamedTuple):
    """A panel as SVG, with what the page says at each position (a share of its width, or of its height if `down`)."""

    title: str
    svg: str
    down: bool
    spots: list[dict[str, Any]]


def legend(spec: Figure) -> list[Key]:
    """List each series of the figure once."""
    named = {series.name: series for panel in spec.panels for series in panel.series}
    return [
        Key(name, _colour(each), _SIGNS.get(each.mark, _GLYPHS[_marker(each)]), each.hollow)
        for name, each in named.items()
    ]


def save(spec: Figure, path: Path) -> None:
    """Write the whole figure with its legend, as SVG or PDF by the suffix."""
    columns = min(len(spec.panels), _COLUMNS)
    rows, (width, height) = math.ceil(len(spec.panels) / columns), _size(spec)
    with _styled():
        sheet = figure.Figure((width * columns, height * rows + 0.5), layout="constrained")
        handles: dict[str, Artist] = {}
        for at, panel in enumerate(spec.panels):
            handles |= _draw(sheet.add_subplot(rows, columns, at + 1), spec, panel, "")
        sheet.legend(handles.values(), handles, loc="outside lower center", ncols=2 * columns, frameon=False)
        sheet.savefig(path, metadata=_UNDATED[path.suffix[1:]] | {"Creator": "focuskit"})


def draw_panels(spec: Figure) -> Iterator[Drawn]:
    """Draw each panel for the page. The id of each mark ends in `-seriesK`, for the Kth entry of the legend."""
    width, height = _size(spec)
    for at, panel in enumerate(spec.panels):
        longest = max((len(_short(name)) for name in panel.categories), default=0)
        left, top = max(0.7, 0.2 + 0.075 * longest), 0.24 if panel.title else 0.08
        with _styled():
            sheet = figure.Figure((width, height))
            axes = sheet.add_axes((left / width, 0.45 / height, 1 - (left + 0.14) / width, 1 - (top + 0.45) / height))
            _draw(axes, spec, panel, f"{spec.name}-{at}")
            text = io.StringIO()
            sheet.savefig(text, format="svg", metadata=_UNDATED["svg"], transparent=True)
        svg = text.getvalue()
        yield Drawn(panel.title, svg[svg.index("<svg") :], bool(panel.categories), list(_spots(axes, spec, panel)))


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # SVG holds text, which the viewer's own fonts draw
        yield


def _draw(axes: Axes, spec: Figure, panel: Panel, prefix: str) -> dict[str, Artist]:
    names, handles, down = [key.name for key in legend(spec)], {}, bool(panel.categories)
    axes.set_xscale("log" if spec.x_log else "linear")
    for at, series in enumerate(panel.series):
        earlier = set(axes.get_children())
        dodge = (at - (len(panel.series) - 1) / 2) * min(0.2, 0.7 / len(panel.series))
        handles[series.name] = _mark(axes, series, dodge if down else None)
        for part, artist in enumerate(each for each in axes.get_children() if each not in earlier):
            artist.set_gid(f"{prefix}-{part}-series{names.index(series.name)}" if prefix else None)
    for threshold in panel.thresholds:
        axes.axvline(threshold, color=_INK, linewidth=0.8, linestyle="--")
    if panel.reference is not None:
        (axes.axvline if down else axes.axhline)(panel.reference, color=_INK, linewidth=0.8, linestyle=":")
    along, values = (axes.yaxis, axes.xaxis) if down else (axes.xaxis, axes.yaxis)
    (axes.set_xlim if down else axes.set_ylim)(*_value_range(spec))
    values.set_label_text(spec.y_label)
    values.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    if spec.y_format.endswith("%"):
        values.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    values.grid(True)
    if down:
        along.set_ticks(range(len(panel.categories)), map(_short, panel.categories))
        axes.set_ylim(len(panel.categories) - 0.5, -0.5)
        for row in range(0, len(panel.categories), 2):
            axes.axhspan(row - 0.5, row + 0.5, color=_GREY, alpha=0.1, linewidth=0, zorder=0)
    else:
        along.set_label_text(spec.x_label)
        whole = spec.x_format == "g"
        gaps = 6 if whole or len(spec.panels) == 1 else 3  # more labels would overlap on a phone
        along.set_major_locator(ticker.MaxNLocator(gaps, steps=[1, 2, 5, 10], integer=whole))
    if spec.x_log:
        low, high = axes.get_xlim()
        roomy = len(spec.panels) == 1 or high < 50 * low
        along.set_major_locator(ticker.LogLocator(subs=(1, 3) if roomy else (1,), numticks=6))
        along.set_major_formatter("{x:g}")
        along.set_minor_formatter(ticker.NullFormatter())
    axes.set_title(_short(panel.title))
    return handles


def _mark(axes: Axes, series: Series, dodge: float | None) -> Artist:
    x, y, colour = np.array(series.x), np.array(series.y, float), _colour(series)
    if series.mark in ("bars", "area"):
        scale = axes.xaxis.get_transform()
        even = scale.transform(x)
        half = (even[1] - even[0]) / 2
        edges = scale.inverted().transform(np.append(even - half, even[-1] + half))
        return axes.stairs(y, edges, fill=True, color=colour, alpha=0.7 if series.mark == "bars" else 0.55)
    if series.intervals is not None:
        low, high = np.array([interval or (np.nan, np.nan) for interval in series.intervals]).reshape(-1, 2).T
        if dodge is None:
            axes.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)
        else:
            axes.hlines(x + dodge, low, high, color=colour, linewidth=1)
    return axes.plot(
        *((x, y) if dodge is None else (y, x + dodge)),
        color=colour,
        marker="" if series.mark == "curve" else _MARKERS[_marker(series)],
        markerfacecolor="white" if series.hollow else colour,
        linestyle="none" if series.mark == "dots" else "--" if series.hollow else "-",
    )[0]


def _spots(axes: Axes, spec: Figure, panel: Panel) -> Iterator[dict[str, Any]]:
    names = [key.name for key in legend(spec)]
    picks = {pick.x: pick for pick in panel.picks}
    lines: dict[float, list[tuple[int, str]]] = {}
    for series in panel.series:
        for x, y, interval in zip(series.x, series.y, series.intervals or [None] * len(series.x), strict=True):
            cell = y if interval is None else Estimate(value=y, interval=interval)
            lines.setdefault(x, []).append((names.index(series.name), f"{series.name}: {shown(cell, spec.y_format)}"))
    to_shares = axes.transData + axes.figure.transSubfigure.inverted()
    for x, said in sorted(lines.items()):
        across, up = to_shares.transform((x, x))
        name = panel.categories[int(x)] if panel.categories else f"{x:{spec.x_format}}"
        pick = picks.get(x, Pick(x=x, tags=panel.tags | ({panel.x_tag: name} if panel.x_tag else {})))
        yield {
            "at": round(1 - up if panel.categories else across, 4),
            "title": pick.span.text if pick.span else f"{spec.x_label} {name}".strip(),
            "lines": said,
            **pick.model_dump(include={"tags", "span"}),
        }


def _value_range(spec: Figure) -> tuple[float, float]:
    """Give one range for all panels, so that they can be compared."""
    series = [each for panel in spec.panels for each in panel.series]
    values = [y for each in series for y in each.y]
    values += [end for each in series for interval in each.intervals or () for end in interval or ()]
    values += [panel.reference for panel in spec.panels if panel.reference is not None]
    low, high = min(values, default=0), max(values, default=1)
    margin = 0.05 * (high - low) or 0.05
    return 0 if any(each.mark in ("bars", "area") for each in series) else low - margin, high + margin


def _size(spec: Figure) -> tuple[float, float]:
    rows = max(len(panel.categories) * max(0.3, 0.065 * len(panel.series)) for panel in spec.panels)
    width, height = _LARGE if len(spec.panels) == 1 else _SMALL
    return width, max(height, 0.5 + rows)


def _colour(series: Series) -> str:
    return _GREY if series.colour is None else _COLOURS[series.colour % len(_COLOURS)]


def _marker(series: Series) -> int:
    return (series.colour or 0) % len(_MARKERS)


def _short(label: str) -> str:
    label = "".join(sign if sign.isprintable() else " " for sign in label)
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
