"""Inputs with an axis of elements: points, bags, tokens and the steps of a sequence."""

from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.data.batch import along
from focuskit.network.arguments import Tensors
from focuskit.network.forms.base import Field, Form, Joined, core_dtype, nearest_kept, pack, unpack
from focuskit.network.protocols import Kind
from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class MaskArgument:
    """How the module is told which elements are valid.

    Attributes:
        inverted: it marks the padding, not the elements.
        shape: after the batch axis, with -1 for the elements.
    """

    name: str
    dtype: torch.dtype = torch.bool
    inverted: bool = False
    shape: tuple[int, ...] = (-1,)


@dataclass(frozen=True)
class Stacked(Form):
    """Tensors such as `(B, N, C)` or `(B, C, N)`.

    Attributes:
        batch_axis: 0, 1 for a module that takes `(N, B, C)`, or None for one that takes a single sample.
        mask: the argument that takes a mask, if there is one.
        lengths: the argument that takes the number of elements in each sample.
        size: the number of elements that the module needs. Kept ones stand in for those that are missing.
        padding_id: the token that the module treats as padding when it has no mask.
        blanks: masked elements are given as zeros, since a module may heed its mask only in part.
        grid: the rows and columns of the elements, if the module says that they are patches.
    """

    fields: tuple[Field, ...]
    kind: Kind = "set"
    batch_axis: int | None = 0
    mask: MaskArgument | None = None
    lengths: str | None = None
    size: int | None = None
    padding_id: int | None = None
    blanks: bool = True
    grid: tuple[int, ...] | None = None

    def takes(self, tensors: Tensors) -> bool:
        optional = {self.mask and self.mask.name, self.lengths}
        if tensors.keys() - optional != {field.name for field in self.fields}:
            return False
        for field in self.fields:
            ndim = len(field.shape) + (field.axis is not None) + (self.batch_axis is not None)
            if tensors[field.name].ndim != ndim:
                return False
            shape = self._values(field, tensors).shape
            if shape[1 if field.axis is None else 2 :] != field.shape:
                return False
        return True

    def holds(self, elements: Tensor) -> bool:
        shape = self.fields[0].shape if len(self.fields) == 1 else (sum(field.size for field in self.fields),)
        return elements.ndim >= 2 and elements.shape[2:] == shape

    def split(self, tensors: Tensors) -> tuple[Tensor, Tensor]:
        values = [self._values(field, tensors) for field in self.fields]
        count, size = values[0].shape[:2]
        for field, value in zip(self.fields, values, strict=True):
            if len(value) != count or (field.axis is not None and value.shape[1] != size):
                raise FocuskitError(f"the inputs {field.name} and {self.fields[0].name} differ in size")
        dtype = core_dtype(self.fields)
        elements = values[0].to(dtype) if len(values) == 1 else pack(self.fields, values, dtype)
        return elements.contiguous(), self._valid(tensors, values[0])

    def groups(self, elements: Tensor, mask: Tensor) -> Tensor | None:
        if self.mask is not None and self.size in (None, mask.shape[1]):
            return None
        return mask.sum(dim=1).clamp(min=self.size or 0)

    def join(self, elements: Tensor, mask: Tensor) -> Joined:
        joined = self._arranged(mask)
        rows, valid = joined.to_rows(elements), joined.to_rows(mask)
        values = [rows] if len(self.fields) == 1 else unpack(self.fields, rows, valid)
        for field, value in zip(self.fields, values, strict=True):
            if field.axis is not None:
                value = value.masked_fill(~along(valid, value), 0) if self.blanks and self.mask else value
                value = value.movedim(1, field.axis)
            joined.tensors[field.name] = field.own(self._batch_back(value, field))
        if self.mask is not None:
            given = (valid != self.mask.inverted).to(self.mask.dtype).reshape(len(valid), *self.mask.shape)
            joined.tensors[self.mask.name] = given[0] if self.batch_axis is None else given
        if self.lengths is not None:
            joined.tensors[self.lengths] = mask.sum(dim=1).cpu()
        return joined

    def describe(self) -> str:
        main = self.fields[0]
        axis = main.axis or 1
        if self.batch_axis is None or self.batch_axis == axis:
            axis -= 1
        names = {"points": "points", "set": "members of a set", "tokens": "tokens", "sequence": "steps of a sequence"}
        names["image"] = "patches"
        if self.mask is not None:
            dropped = f"is marked in {self.mask.name}, where true means {'padding' if self.mask.inverted else 'valid'}"
        elif self.size is not None:
            dropped = f"is replaced by a kept one, since the model needs {self.size}"
        else:
            dropped = "is left out"
        return f"The elements are {names[self.kind]}, along axis {axis} of {main.name}. A dropped one {dropped}."

    def _values(self, field: Field, tensors: Tensors) -> Tensor:
        """The field's tensor as `(B, N, ...)`, or as `(B, ...)` if it is of whole samples."""
        tensor = tensors[field.name]
        if self.batch_axis is None:
            tensor = tensor[None]
        elif field.axis is not None:
            tensor = tensor.movedim(self.batch_axis, 0)
        return tensor if field.axis is None else tensor.movedim(field.axis, 1)

    def _batch_back(self, value: Tensor, field: Field) -> Tensor:
        if self.batch_axis is None:
            return value[0]
        return value if field.axis is None else value.movedim(0, self.batch_axis)

    def _valid(self, tensors: Tensors, main: Tensor) -> Tensor:
        count, size = main.shape[:2]
        valid = torch.ones(count, size, dtype=torch.bool, device=main.device)
        if self.mask is not None and self.mask.name in tensors:
            given = tensors[self.mask.name]
            if given.numel() != valid.numel() or (self.batch_axis is not None and len(given) != count):
                raise FocuskitError(f"the mask has shape {tuple(given.shape)}, expected {(count, size)}")
            if ((given != 0) & (given != 1)).any():
                raise FocuskitError(f"{self.mask.name} has to hold only true and false, or 1 and 0")
            valid = given.reshape(count, size).bool() != self.mask.inverted
        if self.lengths in tensors:
            valid = valid & (torch.arange(size, device=main.device) < tensors[str(self.lengths)].view(count, 1))
        if self.padding_id is not None:
            valid = valid & (main != self.padding_id).flip(1).cummax(dim=1).values.flip(1)
        return valid

    def _arranged(self, mask: Tensor) -> Joined:
        """The rows for this mask, as yet without tensors."""
        positions = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        if self.size in (None, mask.shape[1]) and (self.mask is not None or mask.all()):
            return Joined({}, self.grid or (mask.shape[1],), positions, positions, in_place=True)
        places, source = self._moved(mask, positions)
        return Joined({}, (source.shape[1],), places, source)

    def _moved(self, mask: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Each element's row and each row's element, where the module cannot be told of the dropped ones."""
        if self.kind in ("sequence", "tokens") and self.size == mask.shape[1]:
            return positions, nearest_kept(mask)[0]
        sizes, order = mask.sum(dim=1, keepdim=True), (~mask).argsort(dim=1, stable=True)
        places = (mask.cumsum(dim=1) - 1).clamp(min=0)
        if self.size is None or sizes.min() >= self.size:
            return places, order[:, : int(sizes[0])]
        if self.kind in ("sequence", "tokens"):
            raise FocuskitError(f"the model needs {self.size} elements, got {int(sizes.max())}")
        return places, order.gather(1, torch.arange(self.size, device=mask.device) % sizes)
