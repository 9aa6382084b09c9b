"""What every outlier method is."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from focuskit.support.errors import FocuskitError
from focuskit.support.parts import Part
from focuskit_pointcloud.outliers.neighbours import Neighbours


class Method(Part, ABC):
    """Scores every point of a cloud, and a score above zero is an outlier.

    Points at the same coordinates count as one and share a score.

    Attributes:
        uses_viewpoint: whether the scores depend on where the sensor stood, which `clean` then states.
    """

    uses_viewpoint: ClassVar[bool] = False

    def __call__(self, points: ArrayLike, origin: ArrayLike | None = None) -> np.ndarray:
        """Scores `(N,)` of finite points `(N, 3)`. `origin` is where the sensor stood, if that is known."""
        cloud = Neighbours(points, origin)
        return self.checked_score(cloud)[cloud.inverse]

    def checked_score(self, cloud: Neighbours) -> np.ndarray:
        """What `score` gives, if that is a number for each point. A lone point is no outlier."""
        scores = np.asarray(self.score(cloud), float) if len(cloud) > 1 else np.array([-1.0])
        if scores.shape != (len(cloud),) or np.isnan(scores).any():
            raise FocuskitError(f"{type(self).__name__} must give a number for each of {len(cloud):,} points")
        return scores

    @abstractmethod
    def score(self, cloud: Neighbours) -> np.ndarray:
        """A score for each of the cloud's distinct points, `(len(cloud),)`."""
