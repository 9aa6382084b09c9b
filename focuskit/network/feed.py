"""A user's data, in any of the usual containers, as a stream of inputs and labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from focuskit.data.samples import Samples, sample_indices
from focuskit.network.arguments import LABEL_NAMES, Parameters, as_tensor, is_graph
from focuskit.network.output import Output
from focuskit.network.probe.roles import is_lengths, is_mask, is_supplied
from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class Item:
    """One entry of the data.

    Attributes:
        lone: whether it is one sample without a batch axis; None if that is not known.
    """

    inputs: Sequence[Any]
    labels: Tensor | None = None
    lone: bool | None = False
    named: Mapping[str, Any] = field(default_factory=dict)


def items(data: Any, parameters: Parameters, limit: int | None = None, seed: int = 0) -> Iterator[Item | Samples]:
    """The entries of the data. Of a data set that can be indexed, only a seeded choice of `limit` is read."""
    if _is_entry(data, parameters):
        yield _item(data, parameters, lone=False)
    elif isinstance(data, tuple | list) and len(data) == 2 and _are_labels_of(*data):
        yield from (_item((sample, label), parameters, lone=True) for sample, label in zip(*data, strict=True))
    elif isinstance(data, torch.utils.data.Dataset) and not isinstance(data, IterableDataset):
        chosen = sample_indices(len(data), limit, seed)  # type: ignore[arg-type]
        yield from (_item(data[int(at)], parameters, lone=True) for at in chosen)
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
        lone = data.batch_sampler is None if isinstance(data, DataLoader) else None
        for entry in data:
            if isinstance(entry, tuple | list) and len(entry) == 2 and _are_labels_of(*entry):
                yield from items(entry, parameters)
            else:
                yield _item(entry, parameters, lone or None if lone is not False else False)
    else:
        raise FocuskitError(f"expected tensors, arrays, a list of samples, a Dataset or a DataLoader, got {data!r:.60}")


def class_labels(labels: Tensor, mask: Tensor, output: Output, classes: int | None) -> Tensor:
    """A batch's labels in the shape of `output.labels`. Several labels for a sample are booleans `(B, classes)`."""
    labels = labels.to(mask.device)
    if labels.is_floating_point() and not torch.equal(labels, labels.round()):
        raise FocuskitError("the labels have to be classes, but some are not whole numbers")
    count = mask.numel() if output.per_element else len(mask)
    if output.per_element and labels.numel() == int(mask.sum()):
        labels = torch.full(mask.shape, -1, device=mask.device).masked_scatter(mask, labels.long())
    shape = mask.shape if output.per_element else mask.shape[:1]
    if classes is not None and labels.numel() == count * classes and labels.shape[-1] == classes:
        marks = labels.reshape(*shape, classes) > 0
        return marks if output.multi_label or (marks.sum(dim=-1) != 1).any() else marks.byte().argmax(dim=-1)
    if labels.numel() != count:
        raise FocuskitError(f"the labels have shape {tuple(labels.shape)}, but the model gives {output.describe()}")
    labels = labels.reshape(shape).long()
    if output.single and not output.per_element:
        labels = labels.clamp(min=0)  # two classes are often written as -1 and 1
    if classes is not None and labels.max() >= classes:
        raise FocuskitError(f"the labels go up to {int(labels.max())}, but the model has {classes} classes, from 0")
    if output.multi_label:
        return labels[..., None] == torch.arange(classes or 0, device=labels.device)
    return labels.masked_fill(~mask, -1).clamp(min=-1) if output.per_element else labels


def _is_array(value: object) -> bool:
    return isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf")


def _is_entry(data: Any, parameters: Parameters) -> bool:
    """Whether this is one batch, perhaps with its labels, and not a collection of batches or samples."""
    if _is_array(data) or is_graph(data) or isinstance(data, Samples | Mapping):
        return True
    if not isinstance(data, tuple | list) or not 2 <= len(data) <= len(parameters.names) + 2:
        return False
    first, *others = data
    if isinstance(first, Mapping) or is_graph(first):
        return _is_array(others[-1])
    if not _is_array(first) or not all(_is_array(each) or _are_numbers(each) for each in others):
        return False
    if sum(not is_supplied(name) for name in parameters.required) > 1:
        return True
    alike = all(_is_array(each) and (each.ndim, each.dtype) == (first.ndim, first.dtype) for each in others)
    tagged = isinstance(data, tuple) and len(data) == 2 and not as_tensor(first[:0]).is_floating_point()
    return not alike or (tagged and first.shape == others[0].shape)


def _are_numbers(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], Number | np.bool_)


def _are_labels_of(samples: Any, labels: Any) -> bool:
    """Whether these are a list of samples and a label, or labels, for each."""
    listed = isinstance(samples, list | tuple) or (isinstance(samples, np.ndarray) and samples.dtype == object)
    if not listed or not (_is_array(labels) or isinstance(labels, list | tuple)) or np.shape(labels[:1]) == ():
        return False
    if len(samples) != len(labels) or not len(samples) or not (_is_array(samples[0]) or is_graph(samples[0])):
        return False
    if not all(
        type(sample) is type(samples[0]) and np.ndim(sample) == np.ndim(samples[0])
        for sample in samples[:2]
        if _is_array(sample)
    ):
        return False
    return is_graph(samples[0]) or np.ndim(labels[0]) < samples[0].ndim


def _item(entry: Any, parameters: Parameters, lone: bool | None) -> Item | Samples:
    if isinstance(entry, Samples):
        return entry
    first, *rest = entry if isinstance(entry, tuple | list) else [entry]
    rest = [as_tensor(each if _is_array(each) else np.asarray(each)) for each in rest if _holds_numbers(each)]
    if is_graph(first):
        return Item([first], rest[0] if rest else getattr(first, "y", None))
    named: dict[str, Any] = {}
    if isinstance(first, Mapping):
        rest += [torch.as_tensor(first[name]) for name in LABEL_NAMES if _holds_numbers(first.get(name))]
        inputs = _from_mapping(first, parameters)
    elif _is_array(first):
        inputs = [as_tensor(first)]
        for name in parameters.names[1:]:
            if rest and _fills(name, rest, inputs[0], parameters):
                inputs.append(rest.pop(0))
            else:
                break
        masks = [each for each in rest if _masks(each, inputs[0], lone)]
        if masks:
            named["mask"], rest = masks[0], [each for each in rest if each is not masks[0]]
    else:
        raise FocuskitError(f"expected tensors, arrays, dicts or graphs in the data, got {type(first).__name__}")
    labels = rest[0] if rest else None
    return Item(inputs, labels, True if lone is None and labels is not None and not labels.ndim else lone, named)


def _holds_numbers(value: object) -> bool:
    return _is_array(value) or isinstance(value, Number | np.bool_) or _are_numbers(value)


def _fills(name: str, rest: list[Tensor], main: Tensor, parameters: Parameters) -> bool:
    """Whether the next tensor of an entry is the argument of this name, and not a mask for the core or the labels."""
    if is_mask(name):
        sized = rest[0].ndim >= max(1, main.ndim - 1) and rest[0].shape[-1] in main.shape
        return sized and bool(((rest[0] == 0) | (rest[0] == 1)).all())
    if is_lengths(name):
        return len(rest) > 1 or _pads_to(rest[0], main)
    if is_supplied(name):  # the sample of each row, which stacked clouds do not need
        return main.ndim == 2 and rest[0].shape == main.shape[:1]
    return name in parameters.required or (rest[0].is_floating_point() and rest[0].ndim == main.ndim > 1)


def _pads_to(numbers: Tensor, main: Tensor) -> bool:
    """Whether a batch's numbers are its lengths: none is 0, and the longest sample fills most of an axis."""
    if numbers.shape != main.shape[:1] or not len(numbers):
        return False
    longest = int(numbers.max())
    return bool(numbers.min() > 0) and any(size / 2 < longest <= size for size in main.shape[1:3] if size > 8)


def _masks(tensor: Tensor, main: Tensor, lone: bool | None) -> bool:
    axes = 1 if lone else 2
    return tensor.dtype == torch.bool and tensor.ndim == axes and tensor.shape == main.shape[:axes]


def _from_mapping(entry: Mapping[str, Any], parameters: Parameters) -> list[Any]:
    """The dict, which is spread over the parameters or passed whole; or its one array if the module takes one."""
    arrays = {name: value for name, value in entry.items() if _is_array(value) and name not in LABEL_NAMES}
    takes_dict = parameters.names[:1] in (("batch",), ("data",), ("data_dict",), ("batch_dict",), ("sample",))
    if arrays.keys() & set(parameters.names) or takes_dict or not arrays:
        return [entry]
    most = max(value.ndim for value in arrays.values())
    largest = [value for value in arrays.values() if value.ndim == most]
    return largest if len(largest) == 1 and all(map(is_supplied, parameters.required[1:])) else [entry]
