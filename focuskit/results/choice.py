"""What calibration found when it chose a layer, an influence and a policy."""

from pydantic import BaseModel

from focuskit.results.metrics import Interval


class Sensitivity(BaseModel):
    """How well the focus of one influence tells damaged samples from clean ones: the AUROC of each corruption."""

    layer: str | None
    influence: str
    auroc: dict[str, float]


class Trial(BaseModel):
    """What one policy does to the answers. Gains are fractions, with 95% intervals.

    Attributes:
        clean: the change in accuracy on clean samples. Without labels, every changed answer is a loss.
        edited: the share of the clean samples that it edits.
        gain: the change on damaged samples, which `corruptions` splits. Without labels, it is in how
            near the class probabilities come to those of the clean sample.
    """

    layer: str | None
    influence: str
    policy: str
    clean: float
    edited: float
    gain: float
    gain_interval: Interval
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
            lines.append(f"Change in {measure} on {self.samples:,} held-out samples, in points:")
        for trial in self.trials:
            low, high = (100 * end for end in trial.gain_interval)
            lines.append(
                f"  {trial.policy} on {_source(trial.influence, trial.layer)}: "
                f"damaged {100 * trial.gain:+.1f} [{low:+.1f}, {high:+.1f}], clean {100 * trial.clean:+.1f}"
            )
        return "\n".join(
            [*lines, f"Chose {_source(self.influence, self.layer)} and the policy {self.policy}. {self.reason}"]
        )


def _source(influence: str, layer: str | None) -> str:
    return influence if layer is None else f"{influence} at {layer}"
