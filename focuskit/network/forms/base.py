"""What all forms share: the interface, and the packing of several tensors into one row for each element."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.data.batch import along
from focuskit.network.arguments import Tensors
from focuskit.network.protocols import Kind


@dataclass(frozen=True)
class Field:
    """One of the module's input tensors.

    Attributes:
        shape: of its values for one element, or for one sample if it has no `axis`.
        dtype: what the module is given.
        axis: along which its elements lie, once the batch axis is first.
    """

    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    axis: int | None = 1

    @property
    def size(self) -> int:
        """The number of channels that it takes up."""
        return math.prod(self.shape)

    def own(self, values: Tensor) -> Tensor:
        """A new tensor of the module's type, which the module is free to overwrite."""
        if values.is_floating_point() and not self.dtype.is_floating_point:
            values = values.round().clamp(0, 255) if self.dtype == torch.uint8 else values.round()
        return values.to(self.dtype, copy=True, memory_format=torch.contiguous_format)


@dataclass(frozen=True)
class Joined:
    """A batch as the module takes it.

    Attributes:
        tensors: the module's inputs.
        grid: the arrangement of the `n` rows that the module sees of each sample, such as `(14, 14)`.
        places: `(B, N)`, each element's row.
        source: `(B, n)`, each row's element.
        flat: all samples' rows lie end to end, as if of one sample. `places` and `source` then count through the batch.
        in_place: every element is the row of its own number.
    """

    tensors: Tensors
    grid: tuple[int, ...]
    places: Tensor
    source: Tensor
    flat: bool = False
    in_place: bool = False

    def to_rows(self, values: Tensor) -> Tensor:
        """Values `(B, N, ...)` of the elements, in the order of the rows."""
        if self.in_place:
            return values
        values = values.flatten(0, 1)[None] if self.flat else values
        return values.take_along_dim(along(self.source, values), dim=1)

    def to_elements(self, rows: Tensor) -> Tensor:
        """Values `(B, n, C)` of the rows, as `(B, N, C)`. Those of masked elements mean nothing."""
        if self.in_place:
            return rows
        if self.flat:
            return rows[0][self.places]
        return rows[torch.arange(len(rows), device=rows.device)[:, None], self.places]


class Form(ABC):
    """Translates between a module's inputs and the core's elements `(B, N, ...)` with their mask.

    Attributes:
        kind: what the elements are.
        fields: the tensors that the elements are made of, the main one first.
    """

    kind: Kind
    fields: tuple[Field, ...]

    @abstractmethod
    def split(self, tensors: Tensors) -> tuple[Tensor, Tensor]:
        """The elements and the mask."""

    @abstractmethod
    def join(self, elements: Tensor, mask: Tensor) -> Joined:
        """The module's inputs without the masked elements, for samples of one group."""

    @abstractmethod
    def takes(self, tensors: Tensors) -> bool:
        """Whether these inputs are of this form."""

    @abstractmethod
    def holds(self, elements: Tensor) -> bool:
        """Whether this tensor has the shape of this form's elements."""

    @abstractmethod
    def describe(self) -> str:
        """What an element is and how one is dropped, in plain words."""

    def groups(self, elements: Tensor, mask: Tensor) -> Tensor | None:
        """A number `(B,)` that is equal for samples that can be run together, or None if all can."""
        return None

    def resized(self, elements: Tensor, size: int) -> Tensor:
        """Whole samples cut or repeated to about this many elements."""
        return elements[:, torch.arange(size, device=elements.device) % elements.shape[1]]

    @property
    def width(self) -> int | None:
        """`elements[..., :width]` are data. The rest is what `join` needs to know beside them."""
        return None if len(self.fields) == 1 else data_width(self.fields)


def data_width(fields: Sequence[Field]) -> int:
    """The channels of the main field, and of the other real numbers for each element if it is real."""
    if not fields[0].dtype.is_floating_point:
        return fields[0].size
    return sum(field.size for field in fields if field.axis is not None and field.dtype.is_floating_point)


def core_dtype(fields: Sequence[Field]) -> torch.dtype:
    """A type that holds the values of all the fields."""
    dtype = functools.reduce(torch.promote_types, [field.dtype for field in fields])
    return torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype


def pack(fields: Sequence[Field], values: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
    """Each field's values `(B, N, ...)`, or `(B, ...)` for whole samples, side by side as `(B, N, channels)`."""
    count, size = values[0].shape[:2]
    parts = (value.reshape(count, -1, field.size) for field, value in zip(fields, values, strict=True))
    return torch.cat([part.to(dtype).expand(count, size, -1) for part in parts], dim=2)


def unpack(fields: Sequence[Field], elements: Tensor, mask: Tensor) -> list[Tensor]:
    """The inverse of `pack`. A whole sample's values are read from its first valid element."""
    sizes = [field.size for field in fields]
    first = torch.arange(len(mask), device=mask.device), mask.byte().argmax(dim=1)
    parts = elements[..., : sum(sizes)].split(sizes, dim=2)
    parts = tuple(part[first] if field.axis is None else part for field, part in zip(fields, parts, strict=True))
    return [part.reshape((*part.shape[:-1], *field.shape)) for field, part in zip(fields, parts, strict=True)]


def nearest_kept(mask: Tensor) -> tuple[Tensor, Tensor]:
    """For each position `(B, N)`, the last valid one up to it and the first from it; at the ends, the one there is."""
    size = mask.shape[1]
    positions = torch.arange(size, device=mask.device).expand_as(mask)
    before = positions.masked_fill(~mask, -1).cummax(dim=1).values
    after = positions.masked_fill(~mask, size).flip(1).cummin(dim=1).values.flip(1)
    return before.where(before >= 0, after), after.where(after < size, before)
