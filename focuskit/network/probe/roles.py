"""What each input tensor is for, by its name and shape, and the forms that could follow from that."""

from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.network.arguments import Call, Tensors, last_name
from focuskit.network.forms.base import Field
from focuskit.network.forms.flat import Flat
from focuskit.network.forms.stacked import MaskArgument, Stacked
from focuskit.support.errors import FocuskitError

COORDINATES = ("pos", "xyz", "coord", "coords", "coordinates", "positions")
_BATCH = ("batch", "batch_index", "batch_idx", "batch_vec")
_LENGTHS = ("lengths", "length", "lens", "seq_lens", "seq_lengths", "sizes")


def is_mask(name: str) -> bool:
    """Whether a parameter of this name may take a mask."""
    return "mask" in last_name(name) or last_name(name) in ("valid", "padding", "is_padding")


def is_lengths(name: str) -> bool:
    """Whether a parameter of this name takes each sample's number of elements."""
    return last_name(name) in _LENGTHS


def is_supplied(name: str) -> bool:
    """Whether focuskit can make the argument of this name itself."""
    return is_mask(name) or is_lengths(name) or name in _BATCH


@dataclass(frozen=True)
class Roles:
    """The names of a call's tensors, by their jobs.

    Attributes:
        data: what the elements are made of, the main tensor first.
        unused_masks: parameters that were not given and may take a mask.
    """

    data: tuple[str, ...]
    mask: str | None
    unused_masks: tuple[str, ...]
    lengths: str | None
    batch: str | None
    pointer: str | None
    edges: str | None

    @classmethod
    def of(cls, call: Call, tensors: Tensors) -> "Roles":
        """The roles in this call. A required parameter that the core can supply need not have been given."""
        open_names = [name for name in call.parameters.names if call.template.get(name) is None]
        needed = [name for name in open_names if name in call.parameters.required]
        whole = [name for name, tensor in tensors.items() if not tensor.is_floating_point()]
        vectors = [name for name in whole if tensors[name].ndim == 1]
        edges = _first([name for name in whole if tensors[name].ndim == 2 and "edge" in last_name(name)])
        if edges is None:
            edges = _first([name for name in whole if _lists_edges(name, tensors)])
        batch = _first([name for name in vectors if last_name(name) in _BATCH])
        if edges is not None or "pos" in tensors:
            batch = batch or _first([name for name in open_names if name in _BATCH])
        pointer = _first([name for name in vectors if last_name(name) == "ptr"])
        lengths = _first([name for name in [*vectors, *needed] if is_lengths(name)])
        masks = [name for name in list(tensors)[1:] if is_mask(name) or tensors[name].dtype == torch.bool]
        mask = None if edges or batch else _first(masks)
        data = [name for name in tensors if name not in (mask, lengths, batch, pointer, edges)]
        if not data:
            raise FocuskitError("the input holds no tensor or array to take elements from")
        placed = [name for name in data if last_name(name) in COORDINATES and tensors[name].is_floating_point()]
        rows = [name for name in data if not last_name(name).startswith("edge")] or data
        main = _first(placed) or max(rows, key=lambda name: tensors[name].ndim)
        unused = sorted(filter(is_mask, open_names), key=lambda name: name not in needed)
        return cls(
            (main, *(name for name in data if name != main)), mask, tuple(unused), lengths, batch, pointer, edges
        )

    @property
    def flat(self) -> bool:
        """Whether the samples' rows lie end to end."""
        return self.edges is not None or self.batch is not None

    def flat_form(self, tensors: Tensors) -> Flat:
        """The form of inputs whose rows lie end to end."""
        rows = len(tensors[self.data[0]])
        edges = None if self.edges is None else tensors[self.edges].shape[1]
        samples = int(tensors[self.batch].max()) + 1 if self.batch in tensors else 1
        fields, edge_fields = [], []
        for name in self.data:
            tensor = tensors[name]
            length = len(tensor) if tensor.ndim else None
            if edges is not None and length == edges and (length != rows or "edge" in last_name(name)):
                edge_fields.append(Field(name, tuple(tensor.shape[1:]), tensor.dtype))
            elif length in (rows, samples) and (length == rows or tensor.is_floating_point() or tensor.ndim == 1):
                fields.append(Field(name, tuple(tensor.shape[1:]), tensor.dtype, 1 if length == rows else None))
            else:
                raise _stray(name, tensor)
        if not fields or fields[0].name != self.data[0]:
            raise FocuskitError("the graphs need features for their nodes")
        kind = "set" if self.edges is None else "graph"
        return Flat(_data_first(fields), kind, self.batch, self.pointer, self.edges, tuple(edge_fields))  # type: ignore[arg-type]

    def stacked_form(self, tensors: Tensors, batch_axis: int | None, axis: int) -> Stacked:
        """The form whose elements lie along this axis of the main tensor, counted once the batch axis is first."""
        main = batch_first(tensors[self.data[0]], batch_axis)
        count, size = len(main), main.shape[axis]
        fields = [Field(self.data[0], tuple(main.movedim(axis, 1).shape[2:]), main.dtype, axis)]
        for name in self.data[1:]:
            tensor = tensors[name]
            moved = batch_first(tensor, batch_axis) if batch_axis is None or tensor.ndim > 1 else tensor
            along = [at for at in range(1, moved.ndim) if moved.shape[at] == size]
            if len(along) == 1 and len(moved) == count:
                fields.append(Field(name, tuple(moved.movedim(along[0], 1).shape[2:]), tensor.dtype, along[0]))
            elif len(along) > 1:
                raise FocuskitError(f"the input {name} relates pairs of elements; give such links as an edge_index")
            elif batch_axis is None or (tensor.ndim and len(tensor) == count):
                fields.append(Field(name, tuple(tensor.shape[batch_axis is not None :]), tensor.dtype, None))
            else:
                raise _stray(name, tensor)
        return Stacked(_data_first(fields), batch_axis=batch_axis, lengths=self.lengths)

    def mask_arguments(self, tensors: Tensors, form: Stacked, size: int) -> list[MaskArgument]:
        """The ways in which the module might want its mask, the likeliest first."""
        plain: list[tuple[str, torch.dtype, tuple[int, ...]]]
        if self.mask is None:
            plain = [(name, dtype, (-1,)) for name in self.unused_masks for dtype in (torch.bool, torch.float32)]
        else:
            given = tensors[self.mask]
            shape = list(given.shape[form.batch_axis is not None :])
            if sorted(shape)[-1:] != [size] or sorted(shape)[:-1] != [1] * (len(shape) - 1):
                raise FocuskitError(f"the mask has shape {tuple(given.shape)}, not a value for each element")
            shape[shape.index(size)] = -1
            plain = [(self.mask, given.dtype, tuple(shape))]
        return [
            MaskArgument(name, dtype, ("pad" in name) != flipped, shape)
            for name, dtype, shape in plain
            for flipped in (False, True)
        ]


def batch_first(tensor: Tensor, batch_axis: int | None) -> Tensor:
    """The tensor with its batch axis in front; with one of length 1 if it has none."""
    return tensor[None] if batch_axis is None else tensor.movedim(batch_axis, 0)


def _lists_edges(name: str, tensors: Tensors) -> bool:
    """Whether an input of another name than `edge_index` is `(2, E)` beside nodes `(N, C)`."""
    first, tensor = next(iter(tensors.values())), tensors[name]
    fits = tensor.dtype == torch.long and tensor.ndim == 2 and len(tensor) == 2
    return fits and first is not tensor and first.ndim == 2 and len(first) != 2


def _data_first(fields: list[Field]) -> tuple[Field, ...]:
    """The main field, then the other real numbers for each element, then the rest."""
    return (fields[0], *sorted(fields[1:], key=lambda field: field.axis is None or not field.dtype.is_floating_point))


def _first(names: list[str]) -> str | None:
    return names[0] if names else None


def _stray(name: str, tensor: Tensor) -> FocuskitError:
    return FocuskitError(f"the input {name} {tuple(tensor.shape)} has neither a row for each element nor each sample")
