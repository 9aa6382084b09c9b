"""The report of predictions on users' files."""

from collections import Counter
from pathlib import Path

import numpy as np

from focuskit.report import words
from focuskit.results.document import Browser, Caption, Card, Figure, Panel, Records, Report, Series, Stat, Table
from focuskit.results.predictions import Prediction, Predictions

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
    "plain": "",
    "refocused": "",
    "probability": ".0%",
    "focus": ".3f",
    "verdict": "",
    "p_value": ".2g",
}


def predictions_report(result: Predictions) -> Report:
    """The files that are out of focus or changed by refocusing, first."""
    ordered = sorted(result.predictions, key=_merit)
    flagged = {side: [each for each in ordered if each.verdict == side] for side in ("over", "under")}
    changed, outside = [each for each in ordered if each.changed], sum(map(len, flagged.values()))
    judged = any(each.verdict for each in ordered)
    classes = Counter(each.refocused.label for each in ordered)
    common = words.listed((f"{name} ({count:,})" for name, count in classes.most_common()), _NAMED)
    findings = [
        f"Over-focused, which suggests outliers or an unfamiliar input: {_names(flagged['over'])}."
        if flagged["over"]
        else "",
        f"Under-focused, which suggests missing parts: {_names(flagged['under'])}." if flagged["under"] else "",
        "Refocusing changes " + words.listed(map(_change, changed), _NAMED) + "." if changed else "",
        f"Classes: {common}." if len(ordered) > 1 else "",
        "The model has no focus profile, so there are no verdicts." if ordered and not judged else "",
        f"Verdicts are set at {words.rule(result.rule)}." if judged else "",
        f"Not read: {_names(result.failures)}." if result.failures else "",
    ]
    counts = {"files": len(ordered), "out of focus": outside if judged else None, "changed by refocusing": len(changed)}
    tables = [
        Table(name="files", title="Files", columns=_COLUMNS, rows=[_row(each) for each in ordered]),
        Table(
            name="failures",
            title="Not read",
            columns={"file": "", "error": ""},
            rows=[[each.file, each.error] for each in result.failures],
        ),
    ]
    return Report(
        title=f"{result.model} on {words.counted(len(ordered) + len(result.failures), 'file')}",
        headline=_headline(ordered, outside if judged else None, len(changed)),
        findings=[line for line in findings if line],
        stats=[
            Stat(name=name, value=f"{count:,}")
            for name, count in (counts | {"not read": len(result.failures)}).items()
            if count is not None
        ],
        settings={
            "model": result.model,
            "influence": result.influence,
            "policy": result.policy,
            "seed": str(result.seed),
        },
        figures=[_p_values(ordered)] if judged and len(ordered) >= _LEAST_FOR_FIGURE else [],
        tables=[table for table in tables if table.rows],
        browser=Browser(
            note="Changed classes come first, then low p-values. Views come from --html, up to 10 MB." * bool(ordered),
            filters={
                "Class": sorted(classes),
                "Verdict": list(words.VERDICTS.values()) if judged else [],
                "Outcome": ["changed by refocusing", "unchanged"],
            },
            cards=[_card(each) for each in ordered],
        ),
    )


def prediction_records(result: Predictions) -> Records:
    """A row for each file, those that could not be read last."""
    for each in result.predictions:
        answers = each.plain.label, each.plain.probability, each.refocused.label, each.refocused.probability
        judged = each.changed, each.focus, each.verdict, each.p_value
        yield dict(zip(_FIELDS, (each.file, *answers, *judged, len(each.indices), len(each.kept), None), strict=True))
    for failure in result.failures:
        yield dict.fromkeys(_FIELDS) | {"file": failure.file, "error": failure.error}


def _merit(each: Prediction) -> tuple[bool, float]:
    return not each.changed, each.refocused.probability if each.p_value is None else each.p_value


def _headline(ordered: list[Prediction], outside: int | None, changed: int) -> str:
    if not ordered:
        return "No file could be read."
    if len(ordered) == 1:
        only = ordered[0]
        verdict = f", and {words.VERDICTS[only.verdict]}" if only.verdict else ""
        return (
            f"{Path(only.file).name} is classed as {only.refocused.label} ({only.refocused.probability:.0%}){verdict}."
        )
    focus = "" if outside is None else f"{outside or 'none'} {'are' if outside > 1 else 'is'} out of focus, and "
    return (
        f"Of {len(ordered):,} files, {focus}refocusing changes {f'the class of {changed}' if changed else 'no class'}."
    )


def _names(files: list) -> str:
    return words.listed((Path(each.file).name for each in files), _NAMED)


def _change(each: Prediction) -> str:
    return f"{Path(each.file).name} from {each.plain.label} to {each.refocused.label}"


def _row(each: Prediction) -> list:
    return [
        each.file,
        each.plain.label,
        each.refocused.label,
        each.refocused.probability,
        each.focus,
        each.verdict,
        each.p_value,
    ]


def _card(each: Prediction) -> Card:
    verdict = words.VERDICTS[each.verdict] if each.verdict else "none"
    usual = "" if each.expected_focus is None else f" (usual {each.expected_focus:.3f})"
    facts = {
        "verdict": verdict + ("" if each.p_value is None else f" (p = {each.p_value:.2g})"),
        "focus": f"{each.focus:.3f}{usual}",
        "kept": f"{len(each.kept):,} of {len(each.indices):,}",
        "in the file": f"{each.total:,}" + f", {each.invalid:,} invalid" * bool(each.invalid),
        "file": each.file,
    }
    before, after = (
        Caption(heading=heading, text=f"{answer.label} ({answer.probability:.0%})")
        for heading, answer in (("Plain", each.plain), ("Refocused", each.refocused))
    )
    return Card(
        title=Path(each.file).name,
        subtitle=each.refocused.label,
        tags={
            "Class": each.refocused.label,
            "Verdict": verdict,
            "Outcome": "changed by refocusing" if each.changed else "unchanged",
        },
        before=before,
        after=after,
        facts=facts | ({"notes": "; ".join(each.notes)} if each.notes else {}),
        view=each.view,
    )


def _p_values(predictions: list[Prediction]) -> Figure:
    shares = np.histogram([each.p_value or 0 for each in predictions], 10, (0, 1))[0] / len(predictions)
    bars = Series(name="files", mark="bars", x=np.arange(0.05, 1, 0.1).tolist(), y=shares.tolist(), colour=0)
    return Figure(
        name="p-values",
        title="How usual the files' focus is",
        caption="Files like the training data spread evenly along the dotted line. A heap at the left means drift.",
        x_label="p-value",
        y_label="share of files",
        x_format=".2f",
        panels=[Panel(series=[bars], reference=0.1)],
    )
