"""Running a model over a data set's clean and corrupted test samples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from focuskit.dataset import Dataset
from focuskit.distributed import shared_map
from focuskit.evaluation.examples import view_of, worst_of_each
from focuskit.evaluation.results import CLEAN, Analysis, Example, SetResult
from focuskit.evaluation.summary import corruption_rows, summarise
from focuskit.loading import open_data, open_model
from focuskit.model import Model
from focuskit.profile import Rule
from focuskit.refocus.refocuser import Refocuser
from focuskit.registry import choose
from focuskit.samples import Samples, sample_indices
from focuskit.view import MOST_BYTES

EXAMPLES = 16
_BATCH = 256
_CALIBRATION_RANGE = 64, 512  # training samples for a missing profile: as many as are judged, within these


def analyze(
    model: str | Path | Model,
    data: str | Path | Dataset,
    *,
    limit: int | None = None,
    corruptions: Sequence[str] | None = None,
    influence: str | None = None,
    policy: str | None = None,
    rule: Rule | None = None,
    examples: int = EXAMPLES,
    seed: int = 0,
    device: str = "auto",
) -> Analysis:
    """Accuracy, focus and verdicts on each corruption, plain and refocused.

    A model with no profile for the influence is first calibrated on the training split.

    Args:
        limit: a seeded sample of this many from each set, the same ones in every set.
        corruptions: instead of the data's own suite.
        examples: keep views of up to this many of each set's worst samples for the report, 10 MB in all.
    """
    model = open_model(model, device)
    data = open_data(data, model.modality)
    names = list(dict.fromkeys(data.suite if corruptions is None else corruptions))
    for name in names:
        choose("corruption", name, {**dict.fromkeys(data.suite), **data.corruptions})
    labels, test = model.labels_for(data), data.split("test")
    indices = sample_indices(len(test), limit, seed)
    refocuser = model.refocuser(influence, policy, rule)
    if refocuser.profile is None:
        least, most = _CALIBRATION_RANGE
        training = data.split("train").sample(min(max(len(indices), least), most), seed)
        refocuser.profile = model.calibrate(training, influence, seed)

    wanted = [(CLEAN, 0), *((name, level) for name in names for level in data.levels)]

    def run_set(which: tuple[str, int]) -> SetResult:
        name, level = which
        samples = test[indices] if name == CLEAN else data.corrupted(name, level, seed, limit)
        samples = replace(samples, labels=labels[samples.labels])
        result, details = _run(refocuser, samples, name, level)
        result.examples = _examples(model, samples, result, details, examples, MOST_BYTES // len(wanted))
        return result

    sets = shared_map(run_set, wanted, "analysing")
    return Analysis(
        model=model.name,
        modality=model.modality.name,
        data=data.title,
        classes=model.card.classes,
        influence=refocuser.influence,
        policy=policy or model.card.policy,
        rule=refocuser.rule,
        seed=seed,
        samples=sum(len(each.label) for each in sets),
        baseline=data.baseline,
        plain=summarise(sets, "plain", data.baseline),
        refocused=summarise(sets, "refocused", data.baseline),
        corruptions=corruption_rows(sets, data.baseline),
        published=model.modality.published.get(data.baseline.name, {}) if data.baseline else {},
        profile=refocuser.profile,
        indices=indices.tolist(),
        sets=sets,
    )


def _run(refocuser: Refocuser, samples: Samples, corruption: str, level: int) -> tuple[SetResult, dict[str, Tensor]]:
    """The set's result, and what its examples are made from."""
    batches, details = [], []
    for batch in samples.batches(_BATCH):
        result = refocuser(batch.elements, batch.mask)
        assert result.verdict is not None and result.p_value is not None
        batches.append(
            {
                "label": batch.labels,
                "plain": result.plain_logits.argmax(dim=1),
                "refocused": result.logits.argmax(dim=1),
                "focus": result.focus.double().round(decimals=6),
                "p_value": result.p_value,
                "verdict": result.verdict,
                "size": batch.valid.sum(dim=1),
                "kept": result.kept.sum(dim=1),
            }
        )
        plain, refocused = (logits.float().softmax(dim=1).cpu() for logits in (result.plain_logits, result.logits))
        details.append(
            {
                "plain": plain.amax(dim=1),
                "refocused": refocused.amax(dim=1),
                "truth": refocused.gather(1, batch.labels.cpu()[:, None])[:, 0],
                "influence": result.influence.cpu(),
                "kept": result.kept.cpu(),
            }
        )
    columns = {name: column.tolist() for name, column in _joined(batches).items()}
    return SetResult(corruption=corruption, level=level, **columns), _joined(details)


def _examples(
    model: Model, samples: Samples, result: SetResult, details: dict[str, Tensor], count: int, room: int
) -> list[Example]:
    """The worst samples of each outcome and verdict in turn, while their views fit in `room` bytes."""
    examples, valid = [], samples.valid
    for row in worst_of_each(3 * result.outcomes() + result.verdict, details["truth"])[: max(count, 0)].tolist():
        damaged = None if samples.damaged is None else samples.damaged[row]
        view = view_of(
            model, samples.elements[row], valid[row], details["influence"][row], details["kept"][row], damaged
        )
        if (room := room - view.size) < 0:
            break
        probabilities = {name: round(details[name][row].item(), 6) for name in ("plain", "refocused", "truth")}
        examples.append(Example(row=row, view=view, **probabilities))
    return examples


def _joined(batches: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
