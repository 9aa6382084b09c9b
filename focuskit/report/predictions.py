"""The report of predictions on users' files."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from focuskit.report import judged, words
from focuskit.report.bins import bin_picks
from focuskit.report.terms import terms
from focuskit.results.document import (
    Browser,
    Caption,
    Card,
    Cell,
    Figure,
    Panel,
    Report,
    Series,
    Stat,
    Table,
    Trials,
)
from focuskit.results.predictions import Answer, Prediction, Predictions

_NAMED = 3
_LEAST_FOR_FIGURE = 10
_COLUMNS = {
    "file": "",
    "flagged": "",
    "refocused": "",
    "probability": ".0%",
    "plain": "",
    "edits": "",
    "focus": ".3f",
    "p-value": ".2g",
}


def predictions_report(result: Predictions) -> Report:
    """Give the report of the files, with those that are flagged or changed by refocusing first."""
    ordered = sorted(result.predictions, key=_merit)
    names = words.short_names([each.file for each in ordered] + [each.file for each in result.failures])
    checked = any(each.verdict for each in ordered)
    cards = [_card(each, names[each.file], result.classes) for each in ordered]
    counts = {
        "files": len(ordered) + len(result.failures),
        "not read": len(result.failures),
        "flagged": sum(bool(each.flagged) for each in ordered) if checked else None,
        "changed by refocusing": sum(each.changed for each in ordered),
    }
    tables = [
        Table(name="files", title="Files", columns=_COLUMNS, rows=[_row(each, names) for each in ordered]),
        Table(
            name="failures",
            title="Not read",
            columns={"file": "", "error": ""},
            rows=[[names[each.file], each.error] for each in result.failures],
        ),
    ]
    return Report(
        title=f"{result.model} on {words.counted(len(ordered) + len(result.failures), 'file')}",
        headline=_headline(ordered, len(result.failures), names),
        findings=_findings(result, ordered, names),
        stats=[Stat(name=name, value=f"{count:,}") for name, count in counts.items() if count is not None],
        settings={
            "model": result.model,
            "influence": result.influence,
            "policy": result.policy,
            "seed": str(result.seed),
        },
        terms=terms("flagged", "focus", "plain", "refocused", "element", "influence", "p-value"),
        trials=_trials(result, checked),
        figures=[_p_values(ordered)] if checked and len(ordered) >= _LEAST_FOR_FIGURE else [],
        tables=[table for table in tables if table.rows],
        browser=Browser(
            note="Flagged files come first, and among them those whose class changed." if len(ordered) > 1 else "",
            filters={
                "Class": sorted({each.refocused.label for each in ordered}),
                "Outcome": ["changed by refocusing", "unchanged"],
                **judged.judged_filters(card.tags for card in cards),
            },
            cards=cards,
        ),
    )


def input_notes(prediction: Prediction) -> str:
    """Say what was done to a file to give the model its input."""
    seen, notes = len(prediction.indices), []
    if seen < prediction.total - prediction.invalid:
        notes.append(f"{seen:,} of {prediction.total:,} elements sampled")
    if prediction.invalid:
        notes.append(f"{prediction.invalid:,} NaN or infinite left out")
    return "; ".join(notes + prediction.notes)


def answer_text(answer: Answer) -> str:
    """Write a class with its probability."""
    return f"{answer.label} ({words.percent(answer.probability, 0)})"


def focus_text(each: Prediction) -> str:
    """Write a file's focus, with its verdict if the model is calibrated."""
    if each.verdict is None or each.p_value is None or each.expected_focus is None:
        return f"{each.focus:.3f}: no verdict without a profile; run `focuskit calibrate`"
    return judged.focus_text(each.focus, each.verdict, each.flagged, each.p_value, each.expected_focus)


def label_counts(prediction: Prediction) -> str:
    """List the labels of an answer of several parts, with their counts if there is one for each element."""
    counts = Counter(prediction.labels).most_common()
    if not counts:
        return "none"
    return words.listed(label if counts[0][1] == 1 else f"{label} ({count:,})" for label, count in counts)


def _merit(each: Prediction) -> tuple[bool, bool, float]:
    return not each.flagged, not each.changed, each.refocused.probability if each.p_value is None else each.p_value


def _headline(ordered: list[Prediction], unread: int, names: Mapping[str, str]) -> str:
    if not ordered:
        return "No file could be read."
    if len(ordered) == 1:
        only = ordered[0]
        flag = {True: ", but it is flagged", False: ", and is not flagged", None: ""}[only.flagged]
        others = f" {words.counted(unread, 'other file')} could not be read." if unread else ""
        answer = (
            f"is classed as {answer_text(only.refocused)}"
            if only.labels is None
            else f"has the labels {label_counts(only)}"
        )
        return f"{names[only.file]} {answer}{flag}.{others}"
    flagged, changed = sum(bool(each.flagged) for each in ordered), sum(each.changed for each in ordered)
    parts = [f"{unread:,} could not be read"] if unread else []
    if any(each.verdict for each in ordered):
        parts.append(f"{flagged:,} are flagged" if flagged > 1 else f"{flagged or 'none'} is flagged")
    parts.append(f"refocusing changes the class of {changed:,}" if changed else "refocusing changes no class")
    return f"Of {len(ordered) + unread:,} files, {words.listed(parts)}."


def _change(each: Prediction, name: str) -> str:
    return f"{name} from {each.plain.label} to {each.refocused.label}" if each.labels is None else f"labels of {name}"


def _findings(result: Predictions, ordered: list[Prediction], names: Mapping[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for each in ordered:
        for reason in each.reasons:
            by_reason.setdefault(reason, []).append(names[each.file])
    lines = [
        f"Flagged as {judged.reason_aside(reason)}: {words.listed(files, _NAMED)}."
        for reason, files in by_reason.items()
    ]
    changes = [_change(each, names[each.file]) for each in ordered if each.changed]
    if changes:
        lines.append(f"Refocusing changes {words.listed(changes, _NAMED)}.")
    if len(ordered) > 1:
        classes = Counter(each.refocused.label for each in ordered).most_common()
        lines.append(f"Classes: {words.listed((f'{name} ({count:,})' for name, count in classes), _NAMED)}.")
    if any(each.verdict for each in ordered):
        lines.append(
            f"The checks are set at {words.rule(result.rule)}. A file that passes them may still get a wrong class."
        )
    elif ordered:
        lines.append("The model is not calibrated, so no file was checked; run `focuskit calibrate`.")
    if result.network:
        lines.append(result.network)
    if result.failures:
        lines.append(f"Not read: {words.listed((names[each.file] for each in result.failures), _NAMED)}.")
    return lines


def _trials(result: Predictions, checked: bool) -> Trials:
    rates = {"changed classes": [each.changed for each in result.predictions]}
    if checked:
        rates["flagged files"] = [bool(each.flagged) for each in result.predictions]
    return Trials(
        conditions={"model": result.model, "policy": result.policy},
        samples=[each.file for each in result.predictions],
        rates=rates,
        answers=[each.refocused.label if each.labels is None else label_counts(each) for each in result.predictions],
    )


def _row(each: Prediction, names: Mapping[str, str]) -> list[Cell]:
    flag = f"yes: {', '.join(map(judged.reason_name, each.reasons))}" if each.flagged else "no"
    answers = each.refocused.label, each.refocused.probability, each.plain.label
    edits = ", ".join(each.edits) or None
    return [names[each.file], None if each.flagged is None else flag, *answers, edits, each.focus, each.p_value]


def _card(each: Prediction, name: str, classes: list[str]) -> Card:
    labels = "" if each.labels is None else label_counts(each)
    facts = {"labels": labels, "focus": focus_text(each), "input": input_notes(each), "file": each.file}
    before, after = answer_text(each.plain), answer_text(each.refocused)
    return Card(
        title=name,
        subtitle=each.refocused.label,
        tags={
            "Class": each.refocused.label,
            "Outcome": "changed by refocusing" if each.changed else "unchanged",
            **judged.judged_tags(each.flagged, each.reasons, each.verdict, each.edits),
        },
        before=Caption(heading="Plain", text=before),
        after=Caption(heading="Refocused", text=after),
        facts={heading: fact for heading, fact in facts.items() if fact},
        view=each.view,
        flag=judged.flag_text(each.flagged, each.reasons),
        done=judged.done_text(each.edits, len(each.kept), len(each.indices), before != after),
        measures={} if each.p_value is None else {"p-value": each.p_value},
        classes=classes if each.view and each.view.segments else [],
    )


def _p_values(predictions: list[Prediction]) -> Figure:
    counts, edges = np.histogram([each.p_value or 0 for each in predictions], 10, (0, 1))
    centres = ((edges[:-1] + edges[1:]) / 2).tolist()
    bars = Series(name="files", mark="bars", x=centres, y=(counts / len(predictions)).tolist(), colour=0)
    return Figure(
        name="p-values",
        title="How usual the files' focus is",
        caption="Files like the clean data spread evenly along the dotted line. A heap at the left means drift.",
        x_label="p-value",
        y_label="share of files",
        x_format=".2f",
        panels=[Panel(series=[bars], reference=0.1, picks=bin_picks("p-value", edges.tolist(), centres, ".1f", {}))],
    )
