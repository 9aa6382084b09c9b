"""The samples of one analysis or of several, for the page's browser."""

from collections import Counter
from typing import NamedTuple

from focuskit.report import judged, words
from focuskit.report.measures import SIDES, Runs
from focuskit.results.analysis import CLEAN, Analysis, Example, SetResult, Side
from focuskit.results.document import Browser, Caption, Card, Tags
from focuskit.verdict.rules import Verdict

# The names of `OUTCOMES`, for answers of one part and of several.
_OUTCOMES = ("broken by refocusing", "wrong either way", "fixed by refocusing", "right either way")
_PARTIAL_OUTCOMES = (
    "worse by refocusing",
    "mostly wrong either way",
    "better by refocusing",
    "mostly right either way",
)


class _Row(NamedTuple):
    """What the filters ask of one sample of a set."""

    outcome: int
    verdict: int
    flagged: bool
    reasons: tuple[str, ...]
    edits: tuple[str, ...]

    @property
    def verdict_name(self) -> str:
        return Verdict(self.verdict).name.lower()

    @property
    def named_reasons(self) -> list[str]:
        return judged.reasons_or_focus(self.flagged, self.reasons, self.verdict_name)


def browser(runs: Runs, share: float = 1) -> Browser:
    """Give the stored examples of each run, or the first `share` of each set's."""
    ranked, population = [], []
    for label, run in runs.items():
        for each in run.analysis.sets:
            rows, focus = _rows(each), run.equivalent_focus(each)
            population += [(_tags(label, each, row), count) for row, count in Counter(rows).items()]
            for example in each.examples[: int(share * len(each.examples))]:
                row = rows[example.row]
                card = _card(run.analysis, each, example, row, _tags(label, each, row))
                card.measures = {"focus": float(focus[example.row])}
                card.facts = ({"run": label} if len(runs) > 1 else {}) | card.facts
                ranked.append(((row.outcome, example.truth), card))
    if not ranked:
        return Browser(note="No samples were stored to browse; run `analyze` with --html or --examples N.")
    note = (
        "The page holds the worst samples of each set, verdict and outcome, so they are not typical. "
        "They are ordered by outcome, then by the probability of the right class after refocusing."
    )
    missing = [label for label, run in runs.items() if not any(each.examples for each in run.analysis.sets)]
    if missing:
        note += f" No samples were stored for {words.listed(missing)}; run `analyze` with --html or --examples N."
    groups = [tags for tags, _ in population]
    filters = {name: list(dict.fromkeys(str(tags[name]) for tags in groups)) for name in ("Run", "Corruption", "Level")}
    outcomes = [name for name in (*_OUTCOMES, *_PARTIAL_OUTCOMES) if any(tags["Outcome"] == name for tags in groups)]
    return Browser(
        note=note,
        filters=filters | {"Outcome": outcomes} | judged.judged_filters(groups),
        cards=[card for _, card in sorted(ranked, key=lambda pair: pair[0])],
        population=population,
    )


def _rows(each: SetResult) -> list[_Row]:
    reasons, edits = map(tuple, each.reasons_by_row()), map(tuple, each.edits_by_row())
    return list(map(_Row, each.outcomes().tolist(), each.verdict, each.flagged, reasons, edits))


def _tags(label: str, each: SetResult, row: _Row) -> Tags:
    return {
        "Run": label,
        "Corruption": each.corruption,
        "Level": str(each.level),
        "Outcome": (_PARTIAL_OUTCOMES if each.partial else _OUTCOMES)[row.outcome],
        **judged.judged_tags(row.flagged, row.named_reasons, row.verdict_name, row.edits),
    }


def _caption(analysis: Analysis, each: SetResult, example: Example, side: Side) -> Caption:
    if each.partial:
        return Caption(heading=side.capitalize(), text=f"{words.percent(each.partial[side].right[example.row])} right")
    predicted = getattr(each, side)[example.row]
    text = f"{analysis.classes[predicted]} ({words.percent(getattr(example, side), 0)})"
    return Caption(heading=side.capitalize(), text=text, right=predicted == each.label[example.row])


def _card(analysis: Analysis, each: SetResult, example: Example, row: _Row, tags: Tags) -> Card:
    at, index = example.row, analysis.indices[example.row]
    before, after = (_caption(analysis, each, example, side) for side in SIDES)
    expected = analysis.profile.moments([each.size[at]])[0][0]
    facts = {
        "outcome": str(tags["Outcome"]),
        "focus": judged.focus_text(each.focus[at], row.verdict_name, row.flagged, each.p_value[at], expected),
    }
    damaged = example.view.damage()
    if damaged:
        facts["damage dropped"] = "{:,} of {:,}".format(*damaged)
    return Card(
        title=f"sample {index}" if each.partial else analysis.classes[each.label[at]],
        subtitle=CLEAN if each.corruption == CLEAN else f"{each.corruption} {each.level}",
        tags=tags,
        before=before,
        after=after,
        facts=facts | {"test sample": str(index)},
        view=example.view,
        flag=judged.flag_text(row.flagged, row.named_reasons),
        done=judged.done_text(row.edits, each.kept[at], each.size[at], before.text != after.text),
        classes=analysis.classes if example.view.segments else [],
    )
