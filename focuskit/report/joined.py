"""Several reports on one page."""

from collections.abc import Mapping
from itertools import chain, zip_longest

from focuskit.report import words
from focuskit.results.document import Browser, Figure, Report

_KIND = "Result"


def joined_report(reports: Mapping[str, Report]) -> Report:
    """Join the reports of different commands, each under the name of its kind. The first gives the headline."""
    first, *others = reports.values()
    joined = Report(
        title="; ".join(each.title for each in reports.values()),
        headline=first.headline,
        findings=first.findings,
        sections={each.headline: each.findings for each in others},
        browser=joined_browser({kind: each.browser for kind, each in reports.items()}, _KIND),
    )
    for kind, each in reports.items():
        joined.stats += each.stats
        joined.terms |= each.terms
        joined.settings |= {f"{kind} {name}": value for name, value in each.settings.items()}
        joined.figures += [_tagged(figure, kind) for figure in each.figures]
        joined.tables += [table.model_copy(update=_named(table.name, table.title, kind)) for table in each.tables]
    return joined


def joined_browser(browsers: Mapping[str, Browser], name: str) -> Browser:
    """Join the samples of several browsers, with one more filter, `name`, that tells them apart.

    The browsers take turns, so that each has its share of the views that fit on a page.
    """
    score = next(iter(browsers.values())).score
    filled = {label: each for label, each in browsers.items() if each.cards and each.score == score}
    filters, population, columns = {name: list(filled)}, [], []
    for label, each in filled.items():
        for heading, values in each.filters.items():
            filters[heading] = list(dict.fromkeys([*filters.get(heading, ()), *values]))
        groups = each.population or [(card.tags, 1) for card in each.cards]
        population += [(tags | {name: label}, count) for tags, count in groups]
        updates = (
            {"tags": card.tags | {name: label}, "facts": {name.lower(): label} | card.facts} for card in each.cards
        )
        columns.append([card.model_copy(update=update) for card, update in zip(each.cards, updates, strict=True)])
    notes = list(dict.fromkeys(each.note for each in filled.values()))
    if len(filled) < len(browsers):
        missing = words.listed(label for label in browsers if label not in filled)
        notes.append(f"There are no samples to show for {missing}; a run stores them if it has --html.")
    cards = [card for card in chain.from_iterable(zip_longest(*columns)) if card]
    return Browser(note=" ".join(notes), filters=filters, cards=cards, population=population, score=score)


def _named(name: str, title: str, kind: str) -> dict[str, str]:
    return {"name": f"{kind}-{name}", "title": f"{kind.capitalize()}: {title}"}


def _tagged(figure: Figure, kind: str) -> Figure:
    figure = figure.model_copy(update=_named(figure.name, figure.title, kind), deep=True)
    for panel in figure.panels:
        panel.tags[_KIND] = kind
        for pick in panel.picks:
            pick.tags[_KIND] = kind
    return figure
