"""The class and the focus verdict of users' own files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import Tensor

from focuskit.evaluation.examples import view_of
from focuskit.inputs import Input
from focuskit.loading import open_model
from focuskit.modality import Model
from focuskit.refocus.refocuser import Refocuser
from focuskit.results.predictions import Answer, Failure, Prediction, Predictions
from focuskit.support.errors import FocuskitError
from focuskit.support.hints import install_hint
from focuskit.support.progress import track
from focuskit.support.text import legible
from focuskit.verdict.rules import Rule, Verdict

_RANKED = 5


def predict(
    files: str | Path | Iterable[str | Path],
    model: str | Path | Model = "default",
    *,
    influence: str | None = None,
    policy: str | None = None,
    rule: Rule | None = None,
    views: bool = False,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> Predictions:
    """Classify, judge and refocus each file. A bad file becomes a failure, and the others go on.

    `views` adds what a page needs to draw each file. `options` go to the modality's reader,
    such as `up="z"` for point clouds.
    """
    model = open_model(model, device)
    refocuser = model.refocuser(influence, policy, rule)
    predictions, failures = [], []
    for file in track([files] if isinstance(files, str | Path) else list(files), "predicting"):
        try:
            read = model.modality.read_input(Path(file), model.card, seed, **options)
            for sample in [read] if isinstance(read, Input) else read:
                name = legible(file if sample.name is None else f"{file}:{sample.name}")
                predictions.append(_predict(name, sample, model, refocuser, views))
        except (FocuskitError, OSError) as error:
            cause = " ".join(str(error).split()) + install_hint(Path(file))
            cause = cause if Path(file).name in cause else f"{file}: {cause}"
            failures.append(Failure(file=legible(file), error=legible(cause)))
    return Predictions(
        model=model.name,
        modality=model.modality.name,
        influence=refocuser.influence,
        policy=policy or model.card.policy,
        rule=refocuser.rule,
        seed=seed,
        predictions=predictions,
        failures=failures,
    )


def _predict(file: str, sample: Input, model: Model, refocuser: Refocuser, views: bool) -> Prediction:
    size, least = len(sample.elements), refocuser.network.min_elements
    try:
        result = refocuser(sample.elements[None])
    except (RuntimeError, IndexError):
        if size < least:  # many models run on fewer elements than refocusing keeps for them, but not all
            raise FocuskitError(f"has {size} elements, and the model needs at least {least}") from None
        raise
    plain, refocused = (_answer(logits[0], model.card.classes) for logits in (result.plain_logits, result.logits))
    everything = result.kept.new_ones(size)
    indices, kept = list(range(size)) if sample.source is None else sample.source.tolist(), result.kept[0].tolist()
    verdict: Any = None if result.verdict is None else Verdict(int(result.verdict)).name.lower()
    return Prediction(
        file=file,
        plain=plain,
        refocused=refocused,
        changed=plain.label != refocused.label,
        focus=float(result.focus),
        expected_focus=None if refocuser.profile is None else float(refocuser.profile.moments([size])[0][0]),
        verdict=verdict,
        p_value=None if result.p_value is None else float(result.p_value),
        total=sample.total or size,
        invalid=sample.invalid,
        notes=list(sample.notes),
        indices=indices,
        influence=result.influence[0].tolist(),
        kept=[index for index, stays in zip(indices, kept, strict=True) if stays],
        dropped=[index for index, stays in zip(indices, kept, strict=True) if not stays],
        view=view_of(model, sample.elements, everything, result.influence[0], result.kept[0]) if views else None,
    )


def _answer(logits: Tensor, classes: list[str]) -> Answer:
    probabilities, labels = (part.tolist() for part in logits.float().softmax(0).topk(min(_RANKED, len(logits))))
    top = {classes[label]: probability for label, probability in zip(labels, probabilities, strict=True)}
    return Answer(label=classes[labels[0]], probability=probabilities[0], top=top)
