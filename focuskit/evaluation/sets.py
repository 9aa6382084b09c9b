"""Running a refocuser over one set of samples."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.data.batch import checked
from focuskit.data.samples import Samples
from focuskit.evaluation.examples import worst_of_each
from focuskit.network.output import Output
from focuskit.refocus.refocuser import Refocused, Refocuser
from focuskit.results.analysis import Partial, SetResult, Side, StepResult

_BATCH = 256


def run_set(
    refocuser: Refocuser, samples: Samples, corruption: str, level: int, examples: int
) -> tuple[SetResult, dict[str, Tensor]]:
    """The set's result, and the details of its worst samples of each outcome and verdict in turn."""
    parts, output = [], refocuser.network.output
    worst: dict[str, Tensor] = {}
    for number, batch in enumerate(samples.batches(_BATCH)):
        batch = batch.to(refocuser.network.device)
        result = refocuser.answer(*checked(batch.elements, batch.mask))
        parts.append(_part(output, result, batch, corruption, level))
        details = _details(output, result, batch, parts[-1]) | {"row": number * _BATCH + torch.arange(len(batch))}
        details |= {name: torch.cat([held, details[name]]) for name, held in worst.items()}
        chosen = worst_of_each(details["group"], details["truth"])[: max(examples, 0)]
        worst = {name: column[chosen] for name, column in details.items()}
    return _joined(parts), worst


def _part(output: Output, result: Refocused, batch: Samples, corruption: str, level: int) -> SetResult:
    assert result.verdict is not None and result.p_value is not None and result.flagged is not None
    mask, classes = batch.valid, result.logits.shape[-1]
    sides: dict[Side, Tensor] = {"plain": result.plain_logits, "refocused": result.logits}
    reasons, steps, partial = defaultdict(list), [], {}
    for row, own in enumerate(result.reasons or ()):
        for reason in own:
            reasons[reason].append(row)
    for stage in result.stages:
        right, rows = output.agreement(stage.logits, batch.labels, mask), stage.changed.nonzero()[:, 0]
        steps.append(StepResult(name=stage.name, action=stage.action, rows=rows.tolist(), right=right[rows].tolist()))
    labels = {"label": batch.labels} | {str(side): logits.argmax(dim=-1) for side, logits in sides.items()}
    if output.per_element or output.multi_label:
        counted = (mask & (batch.labels >= 0))[..., None] if output.per_element else torch.tensor(True)
        truth = _marks(output, batch.labels, classes) & counted
        labels = {"label": truth.sum(dim=1).argmax(dim=1)}
        for side, logits in sides.items():
            marks = _marks(output, output.labels(logits), classes) & counted
            labels[side] = marks.sum(dim=1).argmax(dim=1)
            partial[side] = Partial(
                right=output.agreement(logits, batch.labels, mask).tolist(),
                intersection=(marks & truth).sum(dim=1).tolist(),
                union=(marks | truth).sum(dim=1).tolist(),
            )
    return SetResult(
        corruption=corruption,
        level=level,
        label=labels["label"].tolist(),
        plain=labels["plain"].tolist(),
        refocused=labels["refocused"].tolist(),
        focus=result.focus.double().round(decimals=6).tolist(),
        p_value=result.p_value.tolist(),
        verdict=result.verdict.tolist(),
        size=mask.sum(dim=1).tolist(),
        kept=result.kept.sum(dim=1).tolist(),
        flagged=result.flagged.tolist(),
        reasons=reasons,
        steps=steps,
        partial=partial,
    )


def _marks(output: Output, labels: Tensor, classes: int) -> Tensor:
    """Which classes each part of an answer has, as booleans `(B, parts, classes)`."""
    marks = labels if output.multi_label else functional.one_hot(labels.clamp(min=0), classes)
    return marks.bool().reshape(len(labels), -1, classes)


def _details(output: Output, result: Refocused, batch: Samples, part: SetResult) -> dict[str, Tensor]:
    """What a report needs of each sample, in case it is among the worst."""
    details = {
        "group": torch.from_numpy(6 * part.outcomes() + 3 * np.array(part.flagged) + part.verdict),
        "plain": output.confidence(result.plain_logits.float(), batch.valid),
        "refocused": output.confidence(result.logits.float(), batch.valid),
        "influence": result.influence,
        "kept": result.kept,
    }
    if part.partial:
        details["truth"] = torch.from_numpy(part.right("refocused"))
    else:
        details["truth"] = output.probabilities(result.logits.float()).gather(1, batch.labels[:, None])[:, 0]
    if output.per_element:
        details["classes"] = torch.stack([result.plain_logits.argmax(dim=2), result.logits.argmax(dim=2)], dim=1)
    return {name: column.cpu() for name, column in details.items()}


def _joined(parts: list[SetResult]) -> SetResult:
    whole, *rest = parts
    for part in rest:
        start = len(whole.label)
        for name in ("label", "plain", "refocused", "focus", "p_value", "verdict", "size", "kept", "flagged"):
            getattr(whole, name).extend(getattr(part, name))
        for reason, rows in part.reasons.items():
            whole.reasons.setdefault(reason, []).extend(start + row for row in rows)
        for step, more in zip(whole.steps, part.steps, strict=True):
            step.rows += [start + row for row in more.rows]
            step.right += more.right
        for side, partial in whole.partial.items():
            for name, column in part.partial[side]:
                getattr(partial, name).extend(column)
    whole.reasons = dict(sorted(whole.reasons.items()))
    return whole
