"""Dense inputs, cut into windows of a series or patches of an image or volume."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.network.arguments import Tensors
from focuskit.network.forms.base import Field, Form, Joined, core_dtype, nearest_kept, pack, unpack
from focuskit.network.protocols import Kind


@dataclass(frozen=True)
class Patches(Form):
    """An element is a patch's values, then the sample's other inputs, and last the size of the whole sample.

    Attributes:
        fields: the first has the shape `(channels, *patch)`. Any others are of whole samples.
        channel_axis: 1, -1, or None for a series `(B, L)` or a plane `(B, H, W)` that has no such axis.
    """

    fields: tuple[Field, ...]
    kind: Kind = "image"
    channel_axis: int | None = 1

    @property
    def patch(self) -> tuple[int, ...]:
        """A patch's length along each axis."""
        return self.fields[0].shape[1:]

    @property
    def width(self) -> int:
        return self.fields[0].size

    def takes(self, tensors: Tensors) -> bool:
        main, *others = self.fields
        if tensors.keys() != {field.name for field in self.fields}:
            return False
        if tensors[main.name].ndim != 1 + len(self.patch) + (self.channel_axis is not None):
            return False
        fits = self._channels_first(tensors[main.name]).shape[1] == main.shape[0]
        return fits and all(tensors[field.name].shape[1:] == field.shape for field in others)

    def holds(self, elements: Tensor) -> bool:
        return elements.ndim == 3 and elements.shape[2] == sum(field.size for field in self.fields) + len(self.patch)

    def split(self, tensors: Tensors) -> tuple[Tensor, Tensor]:
        dtype = torch.promote_types(core_dtype(self.fields), torch.float32)
        dense = self._channels_first(tensors[self.fields[0].name]).to(dtype)
        others = [tensors[field.name] for field in self.fields[1:]]
        elements = pack(self.fields, [self._cut(dense), *others], dtype)
        extent = elements.new_tensor(dense.shape[2:]).expand(*elements.shape[:2], -1)
        mask = torch.ones(elements.shape[:2], dtype=torch.bool, device=elements.device)
        return torch.cat([elements, extent], dim=2), mask

    def groups(self, elements: Tensor, mask: Tensor) -> Tensor:
        return self._extents(elements).unique(dim=0, return_inverse=True)[1]

    def join(self, elements: Tensor, mask: Tensor) -> Joined:
        extent, grid = self._extents(elements)[0].tolist(), self.grid(elements)
        cells = math.prod(grid)
        patches, *others = unpack(self.fields, elements[:, :cells], mask[:, :cells])
        dense = self._filled(patches, mask[:, :cells], grid)
        for axis, length in enumerate(extent, 2):
            dense = dense.narrow(axis, 0, length)
        dense = dense[:, 0] if self.channel_axis is None else dense.movedim(1, self.channel_axis)
        tensors = {field.name: field.own(value) for field, value in zip(self.fields, [dense, *others], strict=True)}
        positions = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        return Joined(tensors, grid, positions.clamp(max=cells - 1), positions[:, :cells])

    def grid(self, elements: Tensor) -> tuple[int, ...]:
        """Count the first sample's patches along each axis."""
        extent = self._extents(elements)[0].tolist()
        return tuple(math.ceil(length / side) for length, side in zip(extent, self.patch, strict=True))

    def dense(self, elements: Tensor) -> Tensor:
        """Put the patches of samples of one size together, as `(B, C, ...)` with whole patches along each axis."""
        patches = elements[..., : self.width].unflatten(2, self.fields[0].shape)
        return self._whole(patches, self.grid(elements))

    def resized(self, elements: Tensor, size: int) -> Tensor:
        """Only the first axis changes, by whole patches."""
        extent = self._extents(elements)[0].tolist()
        row = elements.shape[1] // math.ceil(extent[0] / self.patch[0])
        rows = max(1, size // row)
        resized = super().resized(elements, rows * row)
        resized[..., -len(self.patch)] = rows * self.patch[0]
        return resized

    def describe(self) -> str:
        name = self.fields[0].name
        if len(self.patch) == 1:
            return (
                f"The elements are windows of {name}, each {self.patch[0]} long. "
                "A dropped one is bridged by a straight line."
            )
        sides = " by ".join(map(str, self.patch))
        return f"The elements are patches of {name}, {sides}, row by row. A dropped one gets the mean of the others."

    def _channels_first(self, tensor: Tensor) -> Tensor:
        return tensor[:, None] if self.channel_axis is None else tensor.movedim(self.channel_axis, 1)

    def _extents(self, elements: Tensor) -> Tensor:
        """Each sample's length along each axis, `(B, axes)`."""
        return elements[..., -len(self.patch) :].detach().amax(dim=1).long()

    def _cut(self, dense: Tensor) -> Tensor:
        """`(B, C, *extent)` as `(B, N, C, *patch)`. The last value along an axis fills up its last patch."""
        missing = [-length % side for length, side in zip(dense.shape[2:], self.patch, strict=True)]
        dense = functional.pad(dense, [each for count in reversed(missing) for each in (0, count)], mode="replicate")
        for axis, side in enumerate(self.patch, 2):
            dense = dense.unfold(axis, side, side)
        return dense.movedim(1, 1 + len(self.patch)).flatten(1, len(self.patch))

    def _whole(self, patches: Tensor, grid: tuple[int, ...]) -> Tensor:
        """The inverse of `_cut`."""
        axes = len(grid)
        order = [0, 1 + axes, *(axis for at in range(axes) for axis in (1 + at, 2 + axes + at))]
        extent = [count * side for count, side in zip(grid, self.patch, strict=True)]
        return patches.unflatten(1, grid).permute(order).reshape(len(patches), -1, *extent)

    def _filled(self, patches: Tensor, mask: Tensor, grid: tuple[int, ...]) -> Tensor:
        """The dense input, with something plain in place of the dropped patches."""
        if mask.all():
            return self._whole(patches, grid)
        if len(grid) == 1:
            return _bridged(self._whole(patches, grid), mask.repeat_interleave(self.patch[0], dim=1))
        kept = mask.view(*mask.shape, *[1] * (1 + len(grid)))
        means = patches.mean(dim=tuple(range(3, patches.ndim)), keepdim=True).masked_fill(~kept, 0)
        return self._whole(patches.where(kept, means.sum(dim=1, keepdim=True) / kept.sum(dim=1, keepdim=True)), grid)


def _bridged(series: Tensor, valid: Tensor) -> Tensor:
    """Series `(B, C, L)` with a straight line across each gap in `valid`."""
    before, after = (each[:, None] for each in nearest_kept(valid))
    share = (torch.arange(valid.shape[1], device=valid.device) - before) / (after - before).clamp(min=1)
    return series.take_along_dim(before, dim=2).lerp(series.take_along_dim(after, dim=2), share.to(series.dtype))
