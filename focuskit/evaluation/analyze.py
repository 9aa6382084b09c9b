"""Running a model over a data set's clean and corrupted test samples."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples, sample_indices
from focuskit.evaluation.examples import view_of, worst_of_each
from focuskit.loading import open_data, open_model
from focuskit.modality import Model
from focuskit.refocus.refocuser import Refocuser
from focuskit.results.analysis import CLEAN, Analysis, Example, SetResult
from focuskit.results.summary import corruption_rows, summarise
from focuskit.support.distributed import shared_map
from focuskit.support.registry import choose
from focuskit.verdict.rules import Rule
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
        samples = test.sample(limit, seed) if name == CLEAN else data.corrupted(name, level, seed, limit)
        samples = replace(samples, labels=labels[samples.labels])
        result, worst = _run(refocuser, samples, name, level, examples)
        result.examples = _examples(model, samples, worst, MOST_BYTES // len(wanted))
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


def _run(
    refocuser: Refocuser, samples: Samples, corruption: str, level: int, examples: int
) -> tuple[SetResult, dict[str, Tensor]]:
    """The set's result, and the details of its worst samples of each outcome and verdict in turn."""
    whole: dict[str, list] = defaultdict(list)
    worst: dict[str, Tensor] = {}
    for number, batch in enumerate(samples.batches(_BATCH)):
        result = refocuser(batch.elements, batch.mask)
        assert result.verdict is not None and result.p_value is not None
        columns = {
            "label": batch.labels.tolist(),
            "plain": result.plain_logits.argmax(dim=1).tolist(),
            "refocused": result.logits.argmax(dim=1).tolist(),
            "focus": result.focus.double().round(decimals=6).tolist(),
            "p_value": result.p_value.tolist(),
            "verdict": result.verdict.tolist(),
            "size": batch.valid.sum(dim=1).tolist(),
            "kept": result.kept.sum(dim=1).tolist(),
        }
        for name, column in columns.items():
            whole[name] += column
        plain, refocused = (logits.float().softmax(dim=1).cpu() for logits in (result.plain_logits, result.logits))
        part = SetResult(corruption=corruption, level=level, **columns)
        details = {
            "row": number * _BATCH + torch.arange(len(batch)),
            "group": torch.from_numpy(3 * part.outcomes() + part.verdict),
            "plain": plain.amax(dim=1),
            "refocused": refocused.amax(dim=1),
            "truth": refocused.gather(1, batch.labels.cpu()[:, None])[:, 0],
            "influence": result.influence.cpu(),
            "kept": result.kept.cpu(),
        }
        details |= {name: torch.cat([held, details[name]]) for name, held in worst.items()}
        chosen = worst_of_each(details["group"], details["truth"])[: max(examples, 0)]
        worst = {name: column[chosen] for name, column in details.items()}
    return SetResult(corruption=corruption, level=level, **whole), worst


def _examples(model: Model, samples: Samples, worst: dict[str, Tensor], room: int) -> list[Example]:
    """Views of these samples, while they fit in `room` bytes."""
    examples = []
    for at, row in enumerate(worst["row"].tolist()):
        one = samples[row : row + 1]
        damaged = None if one.damaged is None else one.damaged[0]
        view = view_of(model, one.elements[0], one.valid[0], worst["influence"][at], worst["kept"][at], damaged)
        if (room := room - view.size) < 0:
            break
        probabilities = {name: round(worst[name][at].item(), 6) for name in ("plain", "refocused", "truth")}
        examples.append(Example(row=row, view=view, **probabilities))
    return examples
