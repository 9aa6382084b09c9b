"""The class and the verdict of users' own files and arrays."""

import inspect
import os
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.data.batch import checked
from focuskit.evaluation.examples import view_of
from focuskit.influence import InfluenceProvider
from focuskit.inputs import Input
from focuskit.loading import open_model
from focuskit.modality import Model
from focuskit.modality.base import ModelRefocuser
from focuskit.network.output import Output
from focuskit.refocus.policies import PolicyLike
from focuskit.refocus.refocuser import Refocuser
from focuskit.results.predictions import Answer, Failure, Prediction, Predictions
from focuskit.support.errors import FocuskitError
from focuskit.support.hints import install_hint
from focuskit.support.progress import track
from focuskit.support.seeding import seeded
from focuskit.support.text import legible
from focuskit.verdict.rules import Rule, Verdict

Source = str | os.PathLike | np.ndarray | Tensor

_RANKED = 5


def predict(
    files: Source | Iterable[Source],
    model: str | Path | Model | ModelRefocuser = "default",
    *,
    influence: str | InfluenceProvider | None = None,
    policy: PolicyLike | None = None,
    rule: Rule | None = None,
    views: bool = False,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> Predictions:
    """Classify, judge and refocus each file or array. A bad one becomes a failure, and the others go on.

    An array stands for what a file would hold, in any unit, and is brought to the model's convention
    as a file is. An opened model may be kept, and passed from many threads at once.

    Args:
        views: add what a page needs to draw each sample.
        options: go to the modality's reader, such as `up="z"` for point clouds.
    """
    if isinstance(model, ModelRefocuser):
        refocuser = model.changed(influence, policy, rule)
        model = refocuser.model
    else:
        model = open_model(model, device)
        refocuser = model.refocuser(influence, policy, rule)
    _check_options(model, options)
    predictions, failures = [], []
    sources = [files] if isinstance(files, Source) else list(files)
    for number, source in enumerate(track(sources, "predicting")):
        is_file = isinstance(source, str | os.PathLike)
        file = str(source) if is_file else f"array {number}"
        try:
            read = model.modality.read_input(Path(file) if is_file else _array(source), model.card, seed, **options)
            for sample in [read] if isinstance(read, Input) else read:
                name = legible(file if sample.name is None else f"{file}:{sample.name}")
                draws = seeded(refocuser.network.device, seed) if refocuser.policy.random else nullcontext()
                with draws, refocuser.network.running(seed):
                    predictions.append(_predict(name, sample, model, refocuser, views))
        except (FocuskitError, OSError) as error:
            cause = " ".join(str(error).split()) + install_hint(Path(file))
            cause = cause if Path(file).name in cause else f"{file}: {cause}"
            failures.append(Failure(file=legible(file), error=legible(cause)))
    return Predictions(
        model=model.name,
        modality=model.modality.name,
        influence=refocuser.provider.name,
        policy=refocuser.policy.name,
        rule=refocuser.rule,
        seed=seed,
        classes=model.card.classes if refocuser.network.output.per_element else [],
        network=model.described(refocuser),
        predictions=predictions,
        failures=failures,
    )


def _check_options(model: Model, options: dict[str, Any]) -> None:
    try:
        inspect.signature(model.modality.read_input).bind(None, None, None, **options)
    except TypeError:
        given = ", ".join(f"--{name}" for name in options)
        raise FocuskitError(f"{given} does not apply: {model.name} takes {model.modality.name} input") from None


def _array(source: Any) -> np.ndarray:
    if isinstance(source, Tensor):
        return source.detach().cpu().to(torch.promote_types(source.dtype, torch.float32)).numpy()
    if not isinstance(source, np.ndarray):
        raise FocuskitError(f"expected a path, an array or a tensor, got {type(source).__name__}")
    return source


def _predict(file: str, sample: Input, model: Model, refocuser: Refocuser, views: bool) -> Prediction:
    size, network = len(sample.elements), refocuser.network
    try:
        result = refocuser.answer(*checked(sample.elements[None].to(network.device), None))
    except (RuntimeError, IndexError):
        if size < network.min_elements:  # many models run on fewer elements than refocusing keeps for them, not all
            raise FocuskitError(f"has {size} elements, and the model needs at least {network.min_elements}") from None
        raise
    output, classes = network.output, model.card.classes
    before, after = result.plain_logits[0].float().cpu(), result.logits[0].float().cpu()
    if sample.prior is not None:
        before, after = before + sample.prior, after + sample.prior
    view = None
    if views:
        view = view_of(model, sample.elements, result.kept.new_ones(size), result.influence[0], result.kept[0])
        view = view.segmented(before.argmax(dim=1), after.argmax(dim=1)) if output.per_element else view
    indices = torch.arange(size) if sample.source is None else sample.source
    kept = result.kept[0].cpu()
    verdict: Any = None if result.verdict is None else Verdict(int(result.verdict)).name.lower()
    return Prediction(
        file=file,
        plain=_answer(output, before, classes),
        refocused=_answer(output, after, classes),
        changed=not output.labels(before).equal(output.labels(after)),
        focus=float(result.focus),
        expected_focus=None if refocuser.profile is None else float(refocuser.profile.moments([size])[0][0]),
        verdict=verdict,
        p_value=None if result.p_value is None else float(result.p_value),
        flagged=None if result.flagged is None else bool(result.flagged),
        reasons=list(result.reasons[0]) if result.reasons else [],
        joint_p_value=None if result.joint_p_value is None else float(result.joint_p_value),
        edits=list(result.edits[0]),
        total=sample.total or size,
        invalid=sample.invalid,
        notes=list(sample.notes),
        indices=indices.tolist(),
        influence=result.influence[0].tolist(),
        kept=indices[kept].tolist(),
        dropped=indices[~kept].tolist(),
        labels=_labels(output, after, classes),
        view=view,
    )


def _answer(output: Output, logits: Tensor, classes: list[str]) -> Answer:
    """The most probable classes. With a class for each element, their probabilities are the mean over the elements."""
    mean = output.probabilities(logits).reshape(-1, len(classes)).mean(dim=0)
    probabilities, labels = (part.tolist() for part in mean.topk(min(_RANKED, len(classes))))
    top = {classes[label]: probability for label, probability in zip(labels, probabilities, strict=True)}
    return Answer(label=classes[labels[0]], probability=probabilities[0], top=top)


def _labels(output: Output, logits: Tensor, classes: list[str]) -> list[str] | None:
    if output.multi_label and not output.per_element:
        return [classes[label] for label in output.labels(logits).nonzero()[:, 0].tolist()]
    return [classes[label] for label in logits.argmax(dim=1).tolist()] if output.per_element else None
