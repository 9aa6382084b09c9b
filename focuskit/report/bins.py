"""The samples that a click on a bin of a figure opens."""

from collections.abc import Sequence

from focuskit.results.document import Pick, Span, Tags


def bin_picks(measure: str, edges: Sequence[float], centres: Sequence[float], style: str, tags: Tags) -> list[Pick]:
    """Give a pick for each bin of a measure. The first and the last bin take in all that lies beyond them."""
    picks = []
    for at, centre in enumerate(centres):
        low, high = edges[at], edges[at + 1]
        if at == 0:
            span = Span(measure=measure, high=high, text=f"{measure} below {high:{style}}")
        elif at == len(centres) - 1:
            span = Span(measure=measure, low=low, text=f"{measure} from {low:{style}}")
        else:
            span = Span(measure=measure, low=low, high=high, text=f"{measure} {low:{style}} to {high:{style}}")
        picks.append(Pick(x=centre, tags=tags, span=span))
    return picks
