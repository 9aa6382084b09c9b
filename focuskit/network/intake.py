"""From what a user gives to the core's checked elements, mask and labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.data.batch import checked, full_mask, pad
from focuskit.data.samples import Samples, concatenate
from focuskit.network import feed
from focuskit.network.arguments import Call, Parameters, as_tensor, take_apart
from focuskit.network.output import Output
from focuskit.network.probe.findings import Findings
from focuskit.network.probe.roles import is_mask
from focuskit.network.probed import Probed
from focuskit.support.errors import FocuskitError

_BATCH = 64
_PEEKED, _ENOUGH = 16, 2**14  # entries, unless the first has this many values


@dataclass(frozen=True)
class Intake:
    """Takes in the inputs of one module.

    Attributes:
        direct: the module speaks the core's form.
        transposed: the user gives `(B, N, C)` to a module that takes `(B, C, N)`.
        embeds: its integer elements are ids or bytes that a known layer turns into vectors.
    """

    probed: Probed
    parameters: Parameters
    direct: bool
    transposed: bool
    embeds: bool

    def split(self, inputs: Sequence[Any], named: Mapping[str, Any], device: torch.device) -> tuple[Tensor, Tensor]:
        """The elements and mask of one call. A list of samples is a batch too."""
        if (
            len(inputs) == 1
            and not named
            and (isinstance(inputs[0], Samples) or _lists_samples(inputs[0], self.parameters))
        ):
            data = inputs[0] if isinstance(inputs[0], Samples) else ([each] for each in inputs[0])
            samples = self.samples(data, device, None, 0)
            return samples.elements, samples.valid
        return self._split(inputs, named, device, [False])

    def meet(self, elements: Tensor, mask: Tensor) -> Findings:
        """The findings, from these elements in the core's form if the module has seen nothing yet."""
        if self.probed.findings is not None:
            return self.probed.findings
        elements = elements.detach().movedim(1, -1) if self.transposed else elements.detach()
        return self.probed.meet([take_apart(self.parameters, self.parameters.bind([elements], {}))], mask, axis=1)

    def batches(self, data: Any, device: torch.device) -> Iterator[tuple[Tensor, Tensor, Tensor | None]]:
        """The elements, mask and labels of each batch. Single samples are gathered into batches."""
        waiting: list[Samples] = []
        labelled = False
        for part, has_labels in self._parts(data, device, None, 0):
            if waiting and (len(part) > 1 or len(waiting) == _BATCH or has_labels != labelled):
                yield _unpacked(self._joined(waiting), labelled)
                waiting = []
            if len(part) > 1:
                yield _unpacked(part, has_labels)
            else:
                waiting, labelled = [*waiting, part], has_labels
        if waiting:
            yield _unpacked(self._joined(waiting), labelled)

    def samples(self, data: Any, device: torch.device, limit: int | None, seed: int) -> Samples:
        """All the data as one set, or a seeded choice of `limit` samples, of which no more than twice are ever held."""
        if isinstance(data, Samples):
            data = data.sample(limit, seed)
        generator, parts, draws = torch.Generator().manual_seed(seed), [], torch.empty(0)
        for part, _ in self._parts(data, device, limit, seed):
            parts.append(part)
            draws = torch.cat([draws, torch.rand(len(part), generator=generator)])
            if limit is not None and len(draws) > 2 * limit:
                chosen = draws.argsort()[:limit].sort().values
                parts, draws = [self._joined(parts)[chosen]], draws[chosen]
        if not parts:
            raise FocuskitError("the data holds no samples")
        whole = self._joined(parts)
        return whole if limit is None or len(whole) <= limit else whole[draws.argsort()[:limit].sort().values]

    def _parts(self, data: Any, device: torch.device, limit: int | None, seed: int) -> Iterator[tuple[Samples, bool]]:
        """Each entry of the data in the core's form, and whether it has labels."""
        orders = {True: [True, False], None: [False, True], False: [False]}
        items = feed.items(data, self.parameters, limit, seed)
        if not self.direct and self.probed.findings is None:  # a bag of one or two would show little
            first = list(islice(items, 1))
            first += islice(items, _PEEKED if first and _size(first[0]) < _ENOUGH else 0)
            largest = max(first, key=_size, default=None)
            if isinstance(largest, feed.Item):
                self._split(largest.inputs, largest.named, device, orders[largest.lone], unbind=not largest.lone)
            items = chain(first, items)
        for item in items:
            if isinstance(item, Samples):
                elements, mask = self._from_samples(item, device)
                kept = item.to(device) if mask.shape == item.elements.shape[:2] else Samples(elements, item.labels)
                labelled = bool((item.labels.long() >= 0).any())
                yield replace(kept, elements=elements, mask=mask, labels=item.labels.to(device)), labelled
                continue
            elements, mask = self._split(item.inputs, item.named, device, orders[item.lone], unbind=not item.lone)
            labels = torch.full(mask.shape[:1], -1, device=device)
            if item.labels is not None:
                labels = self._labels(item.labels, mask)
            yield Samples(elements, labels, mask), item.labels is not None

    def _from_samples(self, samples: Samples, device: torch.device) -> tuple[Tensor, Tensor]:
        """Samples hold elements in the core's form, or else what the module takes."""
        found = None if self.direct else self.probed.findings
        if found is not None and found.runner.form.holds(samples.elements):
            return checked(_in_type(samples.elements.to(device), found.sample), samples.mask)
        named = {} if samples.mask is None else {"mask": samples.mask}
        return self._split([samples.elements], named, device, [False], own_mask=True)

    def _labels(self, labels: Tensor, mask: Tensor) -> Tensor:
        """Labels that give a sample several classes show that the output is multi-label."""
        found = None if self.direct else self.probed.findings
        if found is None:
            width = labels.shape[1] if labels.ndim == 2 and labels.shape[1] > 1 else None
            return feed.class_labels(labels, mask, Output(), width)
        output = found.answer.output
        labels = feed.class_labels(labels, mask, output, found.answer.classes)
        if labels.dtype == torch.bool and not output.multi_label:
            if output.scale != "logits" or output.single:
                raise FocuskitError(
                    f"the labels give a sample several classes, but the model gives {output.describe()}"
                )
            self.probed.findings = replace(
                found, answer=replace(found.answer, output=replace(output, multi_label=True))
            )
        return labels

    def _joined(self, parts: list[Samples]) -> Samples:
        """One set of these, whose earlier labels may date from before the output was known to be multi-label."""
        last = parts[-1].labels
        if last.dtype == torch.bool:
            parts = [
                part if part.labels.dtype == torch.bool else replace(part, labels=_marks(part.labels, last.shape[-1]))
                for part in parts
            ]
        return concatenate(parts)

    def _split(
        self,
        inputs: Sequence[Any],
        named: Mapping[str, Any],
        device: torch.device,
        lone: list[bool],
        unbind: bool = False,
        own_mask: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """The elements and mask of inputs that may lack a batch axis, in the order of `lone`.

        With `unbind` they may also be a batch for a module that takes one sample. With `own_mask`, a
        mask among them is the core's, even if the module has a parameter of that name.
        """
        inputs, named, valid = self._without_mask(inputs, named, own_mask or self.direct or self.transposed)
        if self.direct or self.transposed:
            return self._core(inputs, named, valid, device, lone)
        call, tensors = take_apart(self.parameters, self.parameters.bind(inputs, named))
        tensors = {name: tensor.to(device) for name, tensor in tensors.items()}
        readings = [{name: each[None] for name, each in tensors.items()} if add else tensors for add in lone]
        if valid is not None:
            valid = (valid[None] if valid.ndim == 1 and True in lone else valid).to(device)
        found = self.probed.findings
        if found is None:
            tried = [*readings]
            if unbind and valid is None and tensors and all(each.ndim > 1 and len(each) for each in tensors.values()):
                tried.append({name: each[0] for name, each in tensors.items()})
            found = self.probed.meet([(call, each) for each in tried], valid)
        form = found.runner.form
        for reading in readings:
            if form.takes(reading):
                if not reading[form.fields[0].name].numel():
                    raise FocuskitError(f"{form.fields[0].name} is empty, so there is nothing to classify")
                _check_settings(call, found.runner.call)
                elements, mask = form.split(reading)
                return checked(elements, mask if valid is None else mask & full_mask(elements, valid))
        for reading in readings:
            if len(reading) == 1 and form.holds(*reading.values()):
                return checked(_in_type(next(iter(reading.values())), found.sample), valid)
        first = {name: each[0] for name, each in tensors.items() if each.ndim and len(each)}
        if unbind and valid is None and form.takes(first):
            rows = zip(*tensors.values(), strict=True)
            return checked(*pad([form.split(dict(zip(tensors, row, strict=True)))[0][0] for row in rows]))
        given = ", ".join(f"{name} {tuple(tensor.shape)}" for name, tensor in tensors.items()) or "no tensor"
        own = form.join(found.sample, full_mask(found.sample, None)).tensors
        wanted = ", ".join(f"{field.name} {tuple(own[field.name].shape)}" for field in form.fields)
        raise FocuskitError(f"the input has {given}, which does not match the model's first sample, {wanted}")

    def _without_mask(
        self, inputs: Sequence[Any], named: Mapping[str, Any], always: bool
    ) -> tuple[list[Any], dict[str, Any], Tensor | None]:
        """The module's own inputs, and a mask that was given for the core and not for the module."""
        inputs, named, names = list(inputs), dict(named), self.parameters.names
        if "elements" in named and "elements" not in names:
            inputs.insert(0, named.pop("elements"))
        valid = None
        if "mask" in named and (always or "mask" not in names):
            valid = named.pop("mask")
        elif len(inputs) == 2 and not (names[1:] and names[1] in self.parameters.required and not always):
            boolean = getattr(inputs[1], "dtype", None) in (torch.bool, np.dtype(bool))
            if always or len(names) == 1 or (boolean and not is_mask("".join(names[1:2]))):
                valid = inputs.pop()
        return inputs, named, None if valid is None else torch.as_tensor(valid)

    def _core(
        self, inputs: list[Any], named: dict[str, Any], valid: Tensor | None, device: torch.device, lone: list[bool]
    ) -> tuple[Tensor, Tensor]:
        """Elements that the user gives in the core's form."""
        given = [*inputs, *named.values()]
        if len(given) != 1 or not isinstance(given[0], Tensor | np.ndarray):
            kinds = ", ".join(type(each).__name__ for each in given) or "nothing"
            raise FocuskitError(f"expected elements as a tensor or array (B, N, ...), and perhaps a mask; got {kinds}")
        elements = as_tensor(given[0])
        if lone[0] or (True in lone and elements.ndim == (2 if elements.is_floating_point() else 1)):
            elements, valid = elements[None], None if valid is None else valid[None]
        weights = next(self.probed.module.parameters(), torch.empty(0))
        whole_points = elements.ndim == 3 and not elements.is_floating_point() and not self.embeds
        if whole_points or (elements.dtype == torch.float64 and weights.dtype != torch.float64):
            elements = elements.float()
        elements, mask = checked(elements.to(device), valid)
        if self.direct:
            return elements, mask
        return _in_type(elements, self.meet(elements, mask).sample), mask


def _lists_samples(value: object, parameters: Parameters) -> bool:
    """Whether the one input is a list of bags or graphs, which a module is given in turn or joined."""
    return isinstance(value, list) and bool(value) and not isinstance(value[0], list | int | float | str)


def _size(item: feed.Item | Samples) -> int:
    main = item.elements if isinstance(item, Samples) else item.inputs[0]
    return main.numel() if isinstance(main, Tensor) else getattr(main, "num_nodes", 0)


def _in_type(elements: Tensor, like: Tensor) -> Tensor:
    return elements.to(like.dtype) if like.is_floating_point() else elements


def _marks(labels: Tensor, classes: int) -> Tensor:
    return functional.one_hot(labels.clamp(min=0), classes).bool()


def _unpacked(samples: Samples, labelled: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    return samples.elements, samples.valid, samples.labels if labelled else None


def _check_settings(call: Call, first: Call) -> None:
    if call.settings != first.settings:
        raise FocuskitError(f"every call has to have the settings of the first, {first.settings}; got {call.settings}")
