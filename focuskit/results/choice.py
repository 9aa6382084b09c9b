"""What calibration found when it chose a layer, an influence and a policy."""

from pydantic import BaseModel

from focuskit.results.metrics import Interval


class Sensitivity(BaseModel):
    """How well the focus of one influence tells damaged samples from clean ones: the AUROC of each corruption."""

    layer: str | None
    influence: str
    auroc: dict[str, float]


class Change(BaseModel):
    """What a policy adds to accuracy, and to the mean probability of the right answer, as fractions.

    Without labels, the model's answer on the clean sample counts as right. For damaged samples, `probability`
    is then the gain in how near all class probabilities come to those of the clean sample.
    """

    accuracy: float
    probability: float


class Trial(BaseModel):
    """What one policy does to the answers.

    Attributes:
        edited: the number of clean samples whose scores it changed.
        interval: the 95% interval of `damaged.probability`.
        corruptions: `damaged.accuracy` for each corruption.
    """

    layer: str | None
    influence: str
    policy: str
    clean: Change
    edited: int = 0
    damaged: Change
    interval: Interval
    corruptions: dict[str, float]


class Choice(BaseModel):
    """The choice, the `reason` for it, and all that was tried on `samples` held-out samples."""

    layer: str | None
    influence: str
    policy: str
    reason: str
    samples: int
    labelled: bool
    sensitivities: list[Sensitivity] = []
    trials: list[Trial] = []

    def __str__(self) -> str:
        lines = []
        if self.sensitivities:
            lines.append("How well focus finds damage (AUROC):")
        for each in self.sensitivities:
            scores = ", ".join(f"{name} {value:.2f}" for name, value in each.auroc.items())
            lines.append(f"  {_source(each.influence, each.layer)}: {scores}")
        if self.trials:
            measure = "accuracy" if self.labelled else "agreement with the clean answers"
            lines.append(f"Change in {measure} (and in probability) on {self.samples:,} held-out samples, in points:")
        for trial in self.trials:
            damaged, clean = trial.damaged, trial.clean
            low, high = (100 * end for end in trial.interval)
            lines.append(
                f"  {trial.policy} on {_source(trial.influence, trial.layer)}: "
                f"damaged {100 * damaged.accuracy:+.1f} ({100 * damaged.probability:+.1f} [{low:+.1f}, {high:+.1f}]), "
                f"clean {100 * clean.accuracy:+.1f} ({100 * clean.probability:+.1f}), of which it edits {trial.edited}"
            )
        return "\n".join(
            [*lines, f"Chose {_source(self.influence, self.layer)} and the policy {self.policy}. {self.reason}"]
        )


def _source(influence: str, layer: str | None) -> str:
    return influence if layer is None else f"{influence} at {layer}"
