"""The samples of one analysis or of several, for the page's browser."""

from collections import Counter

from focuskit.report import words
from focuskit.report.measures import SIDES, Runs
from focuskit.results.analysis import CLEAN, OUTCOMES, Analysis, Example, SetResult
from focuskit.results.document import Browser, Caption, Card, Tags
from focuskit.verdict.rules import Verdict

_OUTCOMES = {
    "broken": "broken by refocusing",
    "wrong": "wrong either way",
    "fixed": "fixed by refocusing",
    "right": "right either way",
}


def browser(runs: Runs, share: float = 1) -> Browser:
    """Give the stored examples of each run, or the first `share` of each set's."""
    ranked, population = [], []
    for label, run in runs.items():
        for each in run.analysis.sets:
            outcomes = each.outcomes().tolist()
            groups = Counter(zip(outcomes, each.verdict, strict=True))
            population += [(_tags(label, each, *group), count) for group, count in groups.items()]
            focus = run.equivalent_focus(each)
            for example in each.examples[: int(share * len(each.examples))]:
                tags = _tags(label, each, outcomes[example.row], each.verdict[example.row])
                card = _card(run.analysis, each, example, tags)
                card.measures = {"focus": float(focus[example.row])}
                card.facts = ({"run": label} if len(runs) > 1 else {}) | card.facts
                ranked.append(((outcomes[example.row], example.truth), card))
    if not ranked:
        return Browser(note="No samples were stored to browse; run `analyze` with --html or --examples N.")
    note = (
        "The page holds the worst samples of each set, verdict and outcome, so they are not typical. "
        "They are ordered by outcome, then by the probability of the right class after refocusing."
    )
    missing = [label for label, run in runs.items() if not any(each.examples for each in run.analysis.sets)]
    if missing:
        note += f" No samples were stored for {words.listed(missing)}; run `analyze` with --html or --examples N."
    filters = {
        name: list(dict.fromkeys(tags[name] for tags, _ in population)) for name in ("Run", "Corruption", "Level")
    }
    return Browser(
        note=note,
        filters=filters | {"Verdict": list(words.VERDICTS.values()), "Outcome": list(_OUTCOMES.values())},
        cards=[card for _, card in sorted(ranked, key=lambda pair: pair[0])],
        population=population,
    )


def _tags(label: str, each: SetResult, outcome: int, verdict: int) -> Tags:
    return {
        "Run": label,
        "Corruption": each.corruption,
        "Level": str(each.level),
        "Verdict": words.VERDICTS[Verdict(verdict).name.lower()],
        "Outcome": _OUTCOMES[OUTCOMES[outcome]],
    }


def _card(analysis: Analysis, each: SetResult, example: Example, tags: Tags) -> Card:
    row, answers = example.row, []
    for side in SIDES:
        predicted = getattr(each, side)[row]
        text = f"{analysis.classes[predicted]} ({words.percent(getattr(example, side), 0)})"
        answers.append(Caption(heading=side.capitalize(), text=text, right=predicted == each.label[row]))
    expected = analysis.profile.moments([each.size[row]])[0][0]
    facts = {
        "outcome": tags["Outcome"],
        "verdict": f"{tags['Verdict']} (p = {each.p_value[row]:.2g})",
        "focus": f"{each.focus[row]:.3f} (usual {expected:.3f})",
    }
    damaged = example.view.damage()
    if damaged:
        facts["damage dropped"] = "{:,} of {:,}".format(*damaged)
    return Card(
        title=analysis.classes[each.label[row]],
        subtitle=CLEAN if each.corruption == CLEAN else f"{each.corruption} {each.level}",
        tags=tags,
        before=answers[0],
        after=answers[1],
        facts=facts | {"test sample": str(analysis.indices[row])},
        view=example.view,
    )
