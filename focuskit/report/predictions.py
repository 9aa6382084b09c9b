"""The report of predictions on users' files."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from focuskit.report import words
from focuskit.report.bins import bin_picks
from focuskit.report.terms import terms
from focuskit.results.document import (
    Browser,
    Caption,
    Card,
    Cell,
    Figure,
    Panel,
    Records,
    Report,
    Series,
    Stat,
    Table,
    Trials,
)
from focuskit.results.predictions import Answer, Prediction, Predictions

_NAMED = 3
_LEAST_FOR_FIGURE = 10
_FIELDS = (
    "file",
    "plain",
    "plain_probability",
    "refocused",
    "probability",
    "changed",
    "focus",
    "verdict",
    "p_value",
    "size",
    "kept",
    "error",
)
_COLUMNS = {
    "file": "",
    "verdict": "",
    "refocused": "",
    "probability": ".0%",
    "plain": "",
    "focus": ".3f",
    "p-value": ".2g",
}


def predictions_report(result: Predictions) -> Report:
    """Give the report of the files, with those that are flagged or changed by refocusing first."""
    ordered = sorted(result.predictions, key=_merit)
    names = words.short_names([each.file for each in (*ordered, *result.failures)])
    judged = any(each.verdict for each in ordered)
    counts = {
        "files": len(ordered) + len(result.failures),
        "not read": len(result.failures),
        "flagged": sum(each.verdict != "in" for each in ordered) if judged else None,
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
        trials=_trials(result, judged),
        figures=[_p_values(ordered)] if judged and len(ordered) >= _LEAST_FOR_FIGURE else [],
        tables=[table for table in tables if table.rows],
        browser=Browser(
            note="Flagged files come first, and among them those whose class changed." if len(ordered) > 1 else "",
            filters={
                "Class": sorted({each.refocused.label for each in ordered}),
                "Verdict": list(words.VERDICTS.values()) if judged else [],
                "Outcome": ["changed by refocusing", "unchanged"],
            },
            cards=[_card(each, names[each.file]) for each in ordered],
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


def prediction_records(result: Predictions) -> Records:
    """A row for each file, those that could not be read last."""
    for each in result.predictions:
        answers = each.plain.label, each.plain.probability, each.refocused.label, each.refocused.probability
        judged = each.changed, each.focus, each.verdict, each.p_value
        yield dict(zip(_FIELDS, (each.file, *answers, *judged, len(each.indices), len(each.kept), None), strict=True))
    for failure in result.failures:
        yield dict.fromkeys(_FIELDS) | {"file": failure.file, "error": failure.error}


def _merit(each: Prediction) -> tuple[bool, bool, float]:
    return each.verdict == "in", not each.changed, each.refocused.probability if each.p_value is None else each.p_value


def _answer(answer: Answer) -> str:
    return f"{answer.label} ({words.percent(answer.probability, 0)})"


def _headline(ordered: list[Prediction], unread: int, names: Mapping[str, str]) -> str:
    if not ordered:
        return "No file could be read."
    if len(ordered) == 1:
        only = ordered[0]
        verdict = f", and {words.VERDICTS[only.verdict]}" if only.verdict else ""
        others = f" {words.counted(unread, 'other file')} could not be read." if unread else ""
        return f"{names[only.file]} is classed as {_answer(only.refocused)}{verdict}.{others}"
    flagged, changed = sum(each.verdict != "in" for each in ordered), sum(each.changed for each in ordered)
    parts = [f"{unread:,} could not be read"] if unread else []
    if any(each.verdict for each in ordered):
        parts.append(f"{flagged:,} are flagged" if flagged > 1 else f"{flagged or 'none'} is flagged")
    parts.append(f"refocusing changes the class of {changed:,}" if changed else "refocusing changes no class")
    return f"Of {len(ordered) + unread:,} files, {words.listed(parts)}."


def _findings(result: Predictions, ordered: list[Prediction], names: Mapping[str, str]) -> list[str]:
    lines = []
    changes = [
        f"{names[each.file]} from {each.plain.label} to {each.refocused.label}" for each in ordered if each.changed
    ]
    if changes:
        lines.append(f"Refocusing changes {words.listed(changes, _NAMED)}.")
    if len(ordered) > 1:
        classes = Counter(each.refocused.label for each in ordered).most_common()
        lines.append(f"Classes: {words.listed((f'{name} ({count:,})' for name, count in classes), _NAMED)}.")
    if any(each.verdict for each in ordered):
        lines.append(f"Verdicts are set at {words.rule(result.rule)}.")
    elif ordered:
        lines.append("The model is not calibrated, so no file was checked; run `focuskit calibrate`.")
    if result.failures:
        lines.append(f"Not read: {words.listed((names[each.file] for each in result.failures), _NAMED)}.")
    return lines


def _trials(result: Predictions, judged: bool) -> Trials:
    rates = {"changed classes": [each.changed for each in result.predictions]}
    if judged:
        rates["flagged files"] = [each.verdict != "in" for each in result.predictions]
    return Trials(
        conditions={"model": result.model, "policy": result.policy},
        samples=[each.file for each in result.predictions],
        rates=rates,
        answers=[each.refocused.label for each in result.predictions],
    )


def _row(each: Prediction, names: Mapping[str, str]) -> list[Cell]:
    answers = each.refocused.label, each.refocused.probability, each.plain.label
    return [names[each.file], each.verdict, *answers, each.focus, each.p_value]


def _card(each: Prediction, name: str) -> Card:
    verdict = words.VERDICTS[each.verdict] if each.verdict else "none"
    usual = "" if each.expected_focus is None else f" (usual {each.expected_focus:.3f})"
    facts = {
        "verdict": verdict + ("" if each.p_value is None else f" (p = {each.p_value:.2g})"),
        "focus": f"{each.focus:.3f}{usual}",
        "input": input_notes(each),
        "file": each.file,
    }
    return Card(
        title=name,
        subtitle=each.refocused.label,
        tags={
            "Class": each.refocused.label,
            "Verdict": verdict,
            "Outcome": "changed by refocusing" if each.changed else "unchanged",
        },
        before=Caption(heading="Plain", text=_answer(each.plain)),
        after=Caption(heading="Refocused", text=_answer(each.refocused)),
        facts={heading: fact for heading, fact in facts.items() if fact},
        view=each.view,
        measures={} if each.p_value is None else {"p-value": each.p_value},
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
