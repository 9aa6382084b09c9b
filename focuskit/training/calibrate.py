"""Calibrating a model, and storing what was found with it."""

from pathlib import Path

from pydantic import BaseModel

from focuskit.data.batch import checked
from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.influence import InfluenceProvider
from focuskit.loading import open_data, open_model
from focuskit.modality import Model
from focuskit.refocus.calibration import CALIBRATION_SAMPLES
from focuskit.refocus.policies import PolicyLike
from focuskit.results.choice import Choice
from focuskit.results.metrics import wilson
from focuskit.support import kinds
from focuskit.support.guard import guard
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import CalibratedRule

_CHECKED = 300


class Calibration(BaseModel):
    """The result of `calibrate`.

    Attributes:
        split: the data's split that was calibrated on.
        evidence: why the influence and the policy were chosen, if they were.
        network: what was found out about the model, in plain words.
        notes: what was inferred about the data.
    """

    model: str
    data: str
    samples: int
    out: Path
    profile: FocusProfile
    split: str = "train"
    evidence: Choice | None = None
    network: str | None = None
    notes: list[str] = []


def calibrate(
    model: str | Path | Model,
    data: str | Path | Dataset,
    out: str | Path,
    *,
    influence: str | InfluenceProvider | None = None,
    policy: PolicyLike | None = None,
    limit: int | None = CALIBRATION_SAMPLES,
    seed: int = 0,
    device: str = "auto",
) -> Calibration:
    """Calibrate on the data's training split, and write the model with what was found to `out`.

    What the model is known to have trained on is left out. If it still flags clearly too many test
    samples, it has seen the training split, and is calibrated on the test split instead.

    An influence or a policy that is given becomes the written model's default. The policy `auto`, which
    other people's models start with, is replaced by the one that helps; see `Refocuser.calibrate`.
    """
    model = open_model(model, device)
    out = guard(out, kinds.CHECKPOINT, [data, model.modality.shipped.get(model.name)])
    if policy is None and model.card.evidence is not None:
        policy = "auto"  # an earlier choice held for other data
    given = model.refocuser(influence, policy)
    data = open_data(data, model.modality)
    model = model.for_data(data)
    model.card.influence, model.card.policy, model.card.evidence = given.provider.name, given.policy.name, None
    named = given.provider if influence is not None else None

    held_out = model.held_out(data)
    split, samples = "train", held_out.sample(limit, seed)
    options = {"limit": limit, "corruptions": model.trial_damage(data)}
    trained = model.trained_on(data) and len(held_out) == len(data.split("train"))
    profile = model.calibrate(samples, named, seed, given.policy, trained=trained, **options)
    test = model.relabelled(data.split("test"), data)
    if _flags_too_many(model, named, test.sample(min(limit or _CHECKED, _CHECKED), seed)):
        split, samples = "test", test.sample(limit, seed)
        profile = model.calibrate(samples, named, seed, given.policy, **options)
    model.save(out)
    return Calibration(
        model=model.name,
        data=data.title,
        samples=len(samples),
        out=out,
        profile=profile,
        split=split,
        evidence=None if model.card.evidence is None else Choice(**model.card.evidence),
        notes=list(data.notes),
        network=model.described(given),
    )


def _flags_too_many(model: Model, influence: InfluenceProvider | None, test: Samples) -> bool:
    result = model.refocuser(influence, "none").answer(*checked(test.elements.to(model.network.device), test.mask))
    assert result.flagged is not None
    return wilson(int(result.flagged.sum()), len(test))[0] > 1.5 * CalibratedRule().false_alarm
