"""DUP-Net (Zhou et al., 2019): denoise, then upsample."""

from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.defenses.punet import RATIO, load_punet
from focuskit_pointcloud.methods.filters import inliers
from focuskit_pointcloud.ops.sampling import resample


class Upsampling(Defense):
    """A defense that rebuilds the surface with PU-Net, after SOR."""

    draws_randomly = True

    def __init__(self, inner: Defense) -> None:
        super().__init__(inner)
        self.upsampler = load_punet()

    def denoised(self, points: Tensor, mask: Tensor | None) -> Tensor:
        """SOR's inliers, repeated or thinned to the model's number of points."""
        return resample(points, self.plain.points, inliers(points, full_mask(points, mask)))

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        return inliers(points, mask)


class DUPNet(Upsampling):
    """The model sees `density` times its usual number of points; at 4, all that PU-Net gives."""

    def __init__(self, inner: Defense, density: float = 1) -> None:
        super().__init__(inner)
        if not 0 < density <= RATIO:
            raise FocuskitError(f"the density must be above 0 and at most {RATIO}, got {density}")
        self.count = max(round(density * self.plain.points), self.plain.min_elements)

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.inner(resample(self.upsampler(self.denoised(points, mask)), self.count))
