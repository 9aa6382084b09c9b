"""Storing a focus profile with a model."""

from pathlib import Path

from pydantic import BaseModel

from focuskit.data.dataset import Dataset
from focuskit.loading import open_data, open_model
from focuskit.modality import Model
from focuskit.support.files import check_writable
from focuskit.verdict.profile import FocusProfile

CALIBRATION_SAMPLES = 2000


class Calibration(BaseModel):
    """The result of `calibrate`."""

    model: str
    data: str
    samples: int
    out: Path
    profile: FocusProfile


def calibrate(
    model: str | Path | Model,
    data: str | Path | Dataset,
    out: str | Path,
    *,
    influence: str | None = None,
    policy: str | None = None,
    limit: int | None = CALIBRATION_SAMPLES,
    seed: int = 0,
    device: str = "auto",
) -> Calibration:
    """Fit a profile on the data's training split, and write the model with it to `out`.

    An influence or a policy that is named becomes the written model's default. Profiles for other
    influences stay in it.
    """
    out = Path(out)
    check_writable(out)
    model = open_model(model, device)
    model.refocuser(influence, policy)  # refuses unknown names before any work
    model.card.influence, model.card.policy = influence or model.card.influence, policy or model.card.policy
    data = open_data(data, model.modality)
    if model.card.classes_assumed and len(data.classes) == len(model.card.classes):
        model.labels_for(data)  # stores the data's names in place of the guess
    training = data.split("train").sample(limit, seed)
    profile = model.calibrate(training, influence, seed)
    model.save(out)
    return Calibration(model=model.name, data=data.title, samples=len(training), out=out, profile=profile)
