"""Inputs as graph libraries lay them out: all samples' rows end to end, a `batch` vector, and perhaps edges."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.network.arguments import Tensors
from focuskit.network.forms.base import Field, Form, Joined, core_dtype, data_width, pack, unpack
from focuskit.network.protocols import Kind
from focuskit.support.errors import FocuskitError

_MOST_VALUES = 2**28


@dataclass(frozen=True)
class Flat(Form):
    """Each element carries the edges that arrive at it, so that samples can be sliced and stored like any others.

    After the fields' channels come slots, one for each edge: the number of the node that it leaves,
    counted from 1, and then its own values. A slot of zeros is empty.

    Attributes:
        batch: the argument that gives each row's sample, as `pointer` gives each sample's first row.
        edges: the argument `(2, E)` that lists the edges, whose values are in `edge_fields`.
    """

    fields: tuple[Field, ...]
    kind: Kind = "set"
    batch: str | None = None
    pointer: str | None = None
    edges: str | None = None
    edge_fields: tuple[Field, ...] = ()

    @property
    def width(self) -> int | None:
        return super().width if self.edges is None else data_width(self.fields)

    @property
    def _channels(self) -> int:
        return sum(field.size for field in self.fields)

    @property
    def _slot(self) -> int:
        return 1 + sum(field.size for field in self.edge_fields)

    def takes(self, tensors: Tensors) -> bool:
        fields = (*self.fields, *self.edge_fields)
        names = {field.name for field in fields} | {self.edges}
        if tensors.keys() - {self.batch, self.pointer} != names - {None}:
            return False
        return all(tensors[field.name].shape[1:] == field.shape for field in fields)

    def holds(self, elements: Tensor) -> bool:
        if elements.ndim != 3:
            return False
        extra = elements.shape[2] - self._channels
        return extra == 0 if self.edges is None else extra > 0 and extra % self._slot == 0

    def split(self, tensors: Tensors) -> tuple[Tensor, Tensor]:
        main = tensors[self.fields[0].name]
        batch = tensors.get(str(self.batch), main.new_zeros(len(main), dtype=torch.long)).long()
        if not len(batch) or len(batch) != len(main) or batch[0] < 0 or (batch.diff() < 0).any():
            raise FocuskitError(f"{self.batch} has to give the sample of each of the {len(main)} rows, in rising order")
        sizes = batch.bincount()
        mask = torch.arange(int(sizes.max()), device=batch.device) < sizes[:, None]
        dtype = core_dtype([*self.fields, *self.edge_fields])
        if self.edges is not None and not dtype.is_floating_point:
            dtype = torch.long
        values = [tensors[field.name][batch if field.axis is None else ...][None] for field in self.fields]
        rows = pack(self.fields, values, dtype)[0]
        if self.edges is not None:
            rows = torch.cat([rows, self._slots(tensors, batch, mask, dtype)], dim=1)
        elements = rows.new_zeros(*mask.shape, rows.shape[1])
        elements[mask] = rows
        return elements, mask

    def join(self, elements: Tensor, mask: Tensor) -> Joined:
        source = mask.flatten().nonzero().mT
        places = (mask.flatten().cumsum(dim=0) - 1).clamp(min=0).view_as(mask)
        tensors = {
            field.name: field.own(value if field.axis is None else value[mask])
            for field, value in zip(self.fields, unpack(self.fields, elements, mask), strict=True)
        }
        if self.batch is not None:
            tensors[self.batch] = source[0] // mask.shape[1]
        if self.pointer is not None:
            tensors[self.pointer] = functional.pad(mask.sum(dim=1).cumsum(dim=0), (1, 0))
        if self.edges is not None:
            tensors |= self._edges(elements, mask, places)
        return Joined(tensors, (source.shape[1],), places, source, flat=True)

    def describe(self) -> str:
        name = self.fields[0].name
        if self.edges is not None:
            return f"The elements are nodes, the rows of {name}. A dropped one is left out with its edges."
        noun = "points" if self.kind == "points" else "members of a set"
        return f"The elements are {noun}, the rows of {name}. A dropped one is left out."

    def _slots(self, tensors: Tensors, batch: Tensor, mask: Tensor, dtype: torch.dtype) -> Tensor:
        """The slots `(rows, slots * channels)` of the edges that arrive at each row."""
        edges = tensors[str(self.edges)].long()
        if edges.ndim != 2 or len(edges) != 2 or ((edges < 0) | (edges >= len(batch))).any():
            raise FocuskitError(f"{self.edges} has to have shape (2, E) and name nodes from 0 to {len(batch) - 1}")
        start, end = edges
        if (batch[start] != batch[end]).any():
            raise FocuskitError(f"{self.edges} joins nodes of different samples")
        degrees = end.bincount(minlength=len(batch))
        most = max(1, int(degrees.max()))
        if mask.numel() * most * self._slot > _MOST_VALUES:
            raise FocuskitError(f"{mask.numel():,} nodes with up to {most:,} edges each are too many for one batch")
        values = [mask.nonzero()[start, 1:] + 1]
        values += [tensors[field.name].reshape(len(start), field.size) for field in self.edge_fields]
        order = end.argsort(stable=True)
        turn = torch.arange(len(end), device=end.device) - (degrees.cumsum(dim=0) - degrees)[end[order]]
        slots = torch.zeros(len(batch), most, self._slot, dtype=dtype, device=end.device)
        slots[end[order], turn] = torch.cat([value.to(dtype) for value in values], dim=1)[order]
        return slots.flatten(1)

    def _edges(self, elements: Tensor, mask: Tensor, places: Tensor) -> Tensors:
        """The edges between kept nodes, ordered by where they start, and their values."""
        slots = elements[..., self._channels :].detach().unflatten(2, (-1, self._slot))
        starts = slots[..., 0].long() - 1
        present = mask[..., None] & (starts >= 0) & (starts < mask.shape[1])
        sample, end, _ = present.nonzero().unbind(dim=1)
        start = starts[present]
        kept = mask[sample, start].nonzero()[:, 0]
        kept = kept[places[sample, start][kept].argsort(stable=True)]
        tensors = {str(self.edges): torch.stack([places[sample, start], places[sample, end]])[:, kept]}
        parts = slots[present][kept, 1:].split([field.size for field in self.edge_fields], dim=1)
        for field, part in zip(self.edge_fields, parts, strict=True):
            tensors[field.name] = field.own(part.reshape(len(kept), *field.shape))
        return tensors
