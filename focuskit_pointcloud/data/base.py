"""What point-cloud data sets share."""

from abc import abstractmethod
from functools import cached_property

from focuskit.data.dataset import Baseline, Dataset, Split
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.corruptions import CORRUPTIONS, MODELNET_C

POINTS = 1024

PUBLISHED_DGCNN = Baseline(
    name="the published DGCNN on the official ModelNet-C",
    clean=0.926,
    corruptions=dict(zip(MODELNET_C, (0.906, 0.684, 0.785, 0.752, 0.793, 0.705, 0.725), strict=True)),
)


class CloudDataset(Dataset):
    """Clouds in the unit ball with y up. Each split is read once.

    Attributes:
        channels: how many the points have after x, y and z, for a model that takes them; None for all there are.
    """

    corruptions = CORRUPTIONS
    suite: tuple[str, ...] = MODELNET_C
    channels: int | None = 0

    @abstractmethod
    def read(self, name: Split) -> Samples:
        """A clean split, from its files."""

    def split(self, name: Split) -> Samples:
        if name not in self._splits:
            self._splits[name] = self.read(name)
        if self._splits[name].elements.shape[2] < 3 + (self.channels or 0):
            raise FocuskitError(f"the model takes {self.channels} channels after x, y and z, which {self.title} lacks")
        return self._splits[name]

    def keep_everything(self) -> None:
        self.channels = None

    @cached_property
    def _splits(self) -> dict[Split, Samples]:
        return {}
