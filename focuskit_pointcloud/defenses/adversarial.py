"""Fine-tuning on adversarial clouds that are made anew for each batch."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import full_mask
from focuskit.support.errors import whole
from focuskit_pointcloud.attacks.ifgm import IFGM
from focuskit_pointcloud.attacks.in_focus import soft_focus
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.defenses.base import Trained, cross_entropy


class AdversarialTraining(Trained):
    """Half of each batch stays clean, and half gets `steps` of untargeted IFGM of total `length`."""

    def __init__(self, inner: Defense, steps: int = 4, length: float = 0.8) -> None:
        super().__init__(inner)
        self.attack = IFGM(steps=whole("steps", steps), step_size=length / steps)

    def loss(self, points: Tensor, labels: Tensor) -> Tensor:
        half = (len(points) + 1) // 2
        offsets = self.attack.craft(Task(points[:half], labels[:half], None, self.inner, self.inner)).offsets
        return cross_entropy(self.inner(torch.cat([points[:half] + offsets, points[half:]])), labels)


class FocusTraining(AdversarialTraining):
    """Adversarial training that aims at the most influential points, and pays for any change in focus.

    After IFGM, up to the `share` of points with most influence also jump by up to 0.32 along their
    gradients. Each cloud is seen both clean and attacked.
    """

    def __init__(self, inner: Defense, share: float = 0.05, weight: float = 10.0) -> None:
        super().__init__(inner, steps=2)
        self.share, self.weight = share, weight

    def loss(self, points: Tensor, labels: Tensor) -> Tensor:
        half = (len(points) + 1) // 2
        task = Task(points[:half], labels[:half], None, self.inner, self.inner)
        attacked = task.points + self.attack.craft(task).offsets
        reading = self.plain.refocuser.read(attacked, full_mask(attacked, None))
        share, reach = torch.rand(2, half, device=points.device)
        aimed = ~self.plain.refocuser.keep(reading, (reading.sizes * (1 - self.share * share)).long())
        jumps = -0.32 * reach[:, None, None] * functional.normalize(task.slope(attacked), dim=2, eps=1e-16)
        both = torch.cat([task.points, attacked + jumps * aimed[..., None]])
        logits, features = self.plain.logits_and_features(both)
        before, after = soft_focus(self.plain.refocuser, both, features).chunk(2)
        return cross_entropy(logits, task.labels.repeat(2)) + self.weight * (after - before).square().mean()


class PAGN(Trained):
    """A stand-in for PAGN (Liang et al., 2022), of which only the idea was available.

    A generator learns to move each point by up to `epsilon` so that the model errs, while the model
    learns to be right on both clouds and to give them the same descriptor.
    """

    def __init__(self, inner: Defense, epsilon: float = 0.05) -> None:
        super().__init__(inner)
        self.epsilon, channels = epsilon, self.plain.example()[1].shape[2]
        self.generator = nn.Sequential(nn.Linear(3 + channels, 64), nn.LayerNorm(64), nn.ReLU(), nn.Linear(64, 3))

    def trainable(self) -> Iterator[nn.Parameter]:
        yield from self.plain.parameters()
        yield from self.generator.parameters()

    def loss(self, points: Tensor, labels: Tensor) -> Tensor:
        logits, features = self.plain.logits_and_features(points)
        offsets = self.epsilon * self.generator(torch.cat([points, features.detach()], dim=2)).tanh()
        # The same value with the opposite gradient: the generator climbs the loss that the model descends.
        moved_logits, moved = self.plain.logits_and_features(points + 2 * offsets.detach() - offsets)
        alike = functional.cosine_similarity(features.amax(dim=1), moved.amax(dim=1)).mean()
        return cross_entropy(torch.cat([logits, moved_logits]), labels.repeat(2)) + 1 - alike
