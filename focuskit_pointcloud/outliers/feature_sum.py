"""The paper's method, which reads a classifier. It is the only one that needs torch."""

from dataclasses import dataclass

import numpy as np
import torch

from focuskit.data.batch import pad
from focuskit.modality import Model
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track
from focuskit_pointcloud.io import convention
from focuskit_pointcloud.outliers.base import Method
from focuskit_pointcloud.outliers.neighbours import Neighbours


@dataclass(frozen=True)
class FeatureSum(Method):
    """The paper's rule: a point's sum of |features| in a classifier, over the mean of that sum, less 1.

    A cloud larger than the model's input is dealt at random into clouds of about that size.
    """

    model: Model
    up: str = "y"
    seed: int = 0

    @property
    def name(self) -> str:
        return "feature-sum"

    def score(self, cloud: Neighbours) -> np.ndarray:
        if self.model.modality.name != "pointcloud":
            raise FocuskitError(f"{self.model.name} is a model for {self.model.modality.name}, not for point clouds")
        expected = convention.DEFAULTS | self.model.card.convention
        refocuser, scores = self.model.refocuser("feature-sum", "none"), np.empty(len(cloud))
        order = np.random.default_rng(self.seed).permutation(len(cloud))
        hands = np.array_split(order, max(1, len(cloud) // expected["points"]))
        for at in track(range(0, len(hands), 16), "scoring"):
            upright = (convention.turn_up(cloud.points[rows], self.up, expected["up"]) for rows in hands[at : at + 16])
            sums = refocuser(*pad([torch.from_numpy(convention.normalise(part)[0]) for part in upright])).influence
            for rows, values in zip(hands[at : at + 16], sums.cpu().numpy(), strict=True):
                scores[rows] = values[: len(rows)] / max(values[: len(rows)].mean(), 1e-30) - 1
        return scores
