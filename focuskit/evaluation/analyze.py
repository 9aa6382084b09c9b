"""Running a model over a data set's clean and corrupted test samples."""

from collections.abc import Sequence
from pathlib import Path

import torch

from focuskit.dataset import Dataset
from focuskit.evaluation.results import CLEAN, Analysis, SetResult
from focuskit.evaluation.summary import corruption_rows, summarise
from focuskit.loading import open_data, open_model
from focuskit.model import Model
from focuskit.profile import Rule
from focuskit.progress import track
from focuskit.refocus.refocuser import Refocuser
from focuskit.registry import choose
from focuskit.samples import Samples, sample_indices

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
    seed: int = 0,
    device: str = "auto",
) -> Analysis:
    """Accuracy, focus and verdicts on each corruption, plain and refocused.

    A model with no profile for the influence is first calibrated on the training split.

    Args:
        limit: a seeded sample of this many from each set, the same ones in every set.
        corruptions: instead of the data's own suite.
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

    sets = []
    for name, level in track([(CLEAN, 0), *((name, level) for name in names for level in data.levels)], "analysing"):
        samples = test[indices] if name == CLEAN else data.corrupted(name, level, seed, limit)
        sets.append(evaluate(refocuser, Samples(samples.elements, labels[samples.labels], samples.mask), name, level))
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
        profile=refocuser.profile,
        indices=indices.tolist(),
        sets=sets,
    )


def evaluate(refocuser: Refocuser, samples: Samples, corruption: str = CLEAN, level: int = 0) -> SetResult:
    """The result of a calibrated refocuser for each sample of one set."""
    batches = []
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
    columns = {name: torch.cat([batch[name] for batch in batches]).tolist() for name in batches[0]}
    return SetResult(corruption=corruption, level=level, **columns)
