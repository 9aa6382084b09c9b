"""A network together with its card and its modality: what `--model` opens."""

from dataclasses import dataclass
from pathlib import Path

import torch

from focuskit.checkpoint import ModelCard, write_checkpoint
from focuskit.dataset import Dataset
from focuskit.errors import FocuskitError
from focuskit.modality import Modality
from focuskit.network import Network
from focuskit.profile import FocusProfile, Rule
from focuskit.progress import track
from focuskit.refocus import policies
from focuskit.refocus.refocuser import Refocuser
from focuskit.samples import Samples


@dataclass
class Model:
    """An opened model."""

    name: str
    network: Network
    card: ModelCard
    modality: Modality

    def __post_init__(self) -> None:
        self.modality = self.modality.for_model(self.card)

    def refocuser(self, influence: str | None = None, policy: str | None = None, rule: Rule | None = None) -> Refocuser:
        """A refocuser with the card's influence, policy and profile, unless others are named."""
        influence = influence or self.card.influence
        return Refocuser(
            self.network,
            influence=influence,
            policy=policies.policy(policy or self.card.policy, self.modality.policies),
            profile=self.card.profiles.get(influence),
            rule=rule,
        )

    def calibrate(self, training: Samples, influence: str | None = None, seed: int = 0) -> FocusProfile:
        """Fit a profile on clean training samples and put it on the card."""
        refocuser = self.refocuser(influence)
        batches = track(list(training.batches(128)), "calibrating")
        profile = refocuser.calibrate(batches, self.modality.calibration_shares, seed).profile
        assert profile is not None
        self.card.profiles[profile.influence] = profile
        return profile

    def labels_for(self, data: Dataset) -> torch.Tensor:
        """This model's label for each of the data's classes, matched by name.

        If the model's names are only assumed and do not match, data of as many classes supplies them.
        """
        if unknown := [name for name in data.classes if name not in self.card.classes]:
            if self.card.classes_assumed and len(data.classes) == len(self.card.classes):
                self.card.classes = list(data.classes)
                return torch.arange(len(data.classes))
            raise FocuskitError(f"{self.name} does not know these classes of {data.title}: {', '.join(unknown[:5])}")
        return torch.tensor([self.card.classes.index(name) for name in data.classes])

    def save(self, path: Path) -> None:
        """Write the checkpoint."""
        write_checkpoint(path, self.network.module, self.card)
