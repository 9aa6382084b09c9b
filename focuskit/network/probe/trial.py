"""Trial runs of a module on one sample and on variants of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from focuskit.data.batch import full_mask
from focuskit.network.forms.base import Form
from focuskit.network.hooks import Taps, tensors_in
from focuskit.network.runner import OUTPUT, ModelFailed, Pass, Runner


class Operation(NamedTuple):
    """One step of a pass, with the shapes of its tensors and of those among them that are weights."""

    name: str
    inputs: list[tuple[int, ...]]
    weights: list[tuple[int, ...]]
    stride: tuple[int, ...]


@dataclass(frozen=True)
class Trial:
    """A twin in eval mode, a way to call it, and a sample `(1, N, ...)` whose elements are all valid."""

    module: nn.Module
    runner: Runner
    sample: Tensor

    @property
    def form(self) -> Form:
        """The runner's form."""
        return self.runner.form

    @property
    def size(self) -> int:
        """The sample's number of elements."""
        return self.sample.shape[1]

    @property
    def count(self) -> int:
        """A number of samples that the module takes at once."""
        return 2 if self.runner.batched else 1

    @property
    def real(self) -> bool:
        """Whether the elements are measurements, and not ids."""
        dtype = self.form.fields[0].dtype
        return self.sample.is_floating_point() and (dtype.is_floating_point or dtype == torch.uint8)

    def with_runner(self, **changes: Any) -> "Trial":
        """The same trial with these fields of its runner changed."""
        return replace(self, runner=replace(self.runner, **changes))

    def with_form(self, **changes: Any) -> "Trial":
        """The same trial with these fields of its form changed."""
        return self.with_runner(form=replace(self.form, **changes))  # type: ignore[type-var]

    def variant(self, seed: int, strength: float = 0.5) -> Tensor:
        """The sample with noise of this share of its spread, or with other ids."""
        generator, changed = torch.Generator().manual_seed(seed), self.sample.clone()
        values = changed[..., : self.form.width]
        if self.real:
            spread = float(values.std(correction=0)) or 1.0
            values += strength * spread * torch.randn(values.shape, generator=generator).to(values)
            return changed
        known = values[0].unique(dim=0)
        if len(known) == 1:
            values.copy_((values - 1).abs())
            return changed
        steps = torch.randint(1, len(known), (self.size,), generator=generator).to(values.device)
        values.copy_(known[(values[0].unique(dim=0, return_inverse=True)[1] + steps) % len(known)])
        return changed

    def batch(self, count: int | None = None) -> Tensor:
        """The sample, followed by variants of it."""
        return torch.cat([self.sample, *(self.variant(seed) for seed in range(1, count or self.count))])

    def run(self, elements: Tensor, taps: Taps | None = None, mask: Tensor | None = None, seed: int = 0) -> Pass:
        """One call of the module."""
        return self.runner.run(self.module, elements, full_mask(elements, mask), taps or Taps(), seed)

    def answer(self, elements: Tensor, mask: Tensor | None = None, seed: int = 0) -> Tensor | None:
        """All numbers of the module's answer, or None if it fails or gives NaN."""
        try:
            values = self.run(elements, mask=mask, seed=seed).seen[OUTPUT].flatten()
        except ModelFailed:
            return None
        return None if values.isnan().any() else values.nan_to_num()

    def runs_on(self, size: int) -> bool:
        """Whether the module takes about this many elements."""
        return self.answer(self.form.resized(self.batch(), size)) is not None

    def is_plane(self, steps: list[Operation]) -> bool:
        """Whether the module takes `(B, H, W)` and slides a window over both axes, as over a spectrogram."""
        sides = [self.size, *self.form.fields[0].shape]
        if len(sides) != 2:
            return False
        for step in steps:
            if step.name == "convolution" and sorted(step.inputs[0][1:]) == sorted([1, *sides]):
                windows = zip(step.inputs[1][2:], step.inputs[0][2:], strict=True)
                return len(step.inputs[0]) == 4 and all(1 < window < side for window, side in windows)
        return False

    def operations(self) -> list[Operation]:
        """The steps of one pass."""
        weights = {weight.untyped_storage().data_ptr() for weight in self.module.parameters()}
        steps: list[Operation] = []

        def see(name: str, arguments: tuple[Any, ...], _output: object) -> None:
            tensors = [each for each in tensors_in(arguments).values() if each.layout == torch.strided]
            own = [tuple(each.shape) for each in tensors if each.untyped_storage().data_ptr() in weights]
            stride = tuple(arguments[3]) if name == "convolution" else ()
            steps.append(Operation(name, [tuple(each.shape) for each in tensors], own, stride))

        self.run(self.batch(), Taps(watcher=see))
        return steps


def unchanged(before: Tensor, after: Tensor | None, other: Tensor | None) -> Tensor:
    """Where `after` equals `before`, but for rounding. `other` shows how far a real change moves the numbers."""
    if after is None or after.shape != before.shape:
        return torch.zeros_like(before, dtype=torch.bool)
    effect = 0.0 if other is None or other.shape != before.shape else float((other.double() - before).abs().max())
    rounding = 4 * torch.finfo(before.dtype).eps * float(before.abs().max())
    return (after.double() - before).abs() <= 1e-3 * effect + rounding
