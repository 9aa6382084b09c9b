"""Which axis of the input is the batch, which the elements, and how the module takes a mask."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from focuskit.data.batch import along, full_mask
from focuskit.network.arguments import Call, Tensors
from focuskit.network.forms.base import Form
from focuskit.network.probe.roles import Roles, batch_first
from focuskit.network.probe.trial import Trial, unchanged
from focuskit.network.runner import ModelFailed, Runner
from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class FirstInput:
    """A module's twin and the first call that it is given.

    Attributes:
        key: of the answer among several outputs, if the user said it.
        valid: `(B, N)`, a mask that the caller gave beside the module's own inputs.
    """

    module: nn.Module
    call: Call
    tensors: Tensors
    key: str | None
    valid: Tensor | None


def find_axes(first: FirstInput, axis: int | None) -> Trial:
    """A trial whose form splits the input rightly. `axis` is that of the elements, if it is known."""
    roles = Roles.of(first.call, first.tensors)
    if roles.flat:
        form = roles.flat_form(first.tensors)
        trial = _batching(_trial(first, form, first.tensors), form.batch is not None)
        trial.run(trial.batch())
        return trial
    main = first.tensors[roles.data[0]]
    batch_axes: list[int | None] = [None] if main.ndim < 2 else [0, 1, None] if len(main) > 1 else [0, None]
    if axis is not None or first.valid is not None:
        batch_axes = [0] if main.ndim > 1 else []
    faults: list[FocuskitError] = []
    found: dict[int | None, list[Trial]] = {}
    for batch_axis in batch_axes:
        trials = []
        for each in range(1, min(3, batch_first(main, batch_axis).ndim)) if axis is None else [axis % main.ndim]:
            try:
                trials.append(_stacked(first, roles, batch_axis, each))
            except FocuskitError as error:
                faults.append(error)
        if trials and trials[0].runner.batched and not trials[0].runner.mingles:
            return _element_axis(trials)
        if trials and batch_axis != 1:
            found[batch_axis] = trials
    if not found:
        raise faults[0] if faults else FocuskitError(f"expected a batch of shape (B, N, ...), got {tuple(main.shape)}")
    # What is left takes one sample at a time. Is the first axis a batch, or the members of one bag?
    if main.ndim > 2:
        first_is_batch = len(main) == 1 or main.ndim == 3 or (0 in found and found[0][0].runner.batched)
    else:
        first_is_batch = len(main) == 1 and not main.is_floating_point()
    return _element_axis(found.get(0 if first_is_batch else None) or next(iter(found.values())))


def order_matters(trial: Trial) -> bool:
    """Whether shuffling the elements changes the answer, beyond shuffling an answer for each element."""
    batch = trial.batch()
    order = torch.randperm(trial.size, generator=torch.Generator().manual_seed(0))
    order = order.flip(0) if torch.equal(order, torch.arange(trial.size)) else order
    others = torch.cat([trial.variant(seed) for seed in range(5, 5 + trial.count)])
    answers = [trial.answer(elements) for elements in (batch, batch[:, order.to(batch.device)], others)]
    before, after, other = (None if each is None else each.sort().values for each in answers)
    return before is None or not unchanged(before, after, other).all()


def shrinks(trial: Trial) -> bool:
    """Whether the module runs on somewhat fewer elements."""
    return trial.size > 1 and all(map(trial.runs_on, {trial.size - 1, trial.size - max(1, trial.size // 8)}))


def grows(trial: Trial) -> bool:
    """Whether the module runs on somewhat more elements."""
    return trial.runs_on(trial.size + max(3, trial.size // 8))


def _trial(first: FirstInput, form: Form, tensors: Tensors) -> Trial:
    """A trial on the largest sample. One without any spread, as in a warm-up, would show nothing."""
    elements, mask = form.split(tensors)
    mask = mask & full_mask(elements, first.valid)
    if not mask.any():
        raise FocuskitError("sample 0 has no elements" if len(mask) else "the batch holds no samples")
    largest = int(mask.sum(dim=1).argmax())
    sample = elements[largest, None] if mask[largest].all() else elements[largest][mask[largest]][None]
    if not sample.isfinite().all():
        raise FocuskitError(f"sample {largest} holds NaN or infinite values")
    trial = Trial(first.module, Runner(first.call, form, first.key), sample)
    if not mask[largest].all() and trial.answer(trial.batch(1)) is None:
        trial = replace(trial, sample=form.resized(sample, mask.shape[1]))  # it may take only the padded size
    values = trial.sample[..., : form.width]
    return replace(trial, sample=trial.variant(9)) if trial.real and (values == values[:, :1]).all() else trial


def _stacked(first: FirstInput, roles: Roles, batch_axis: int | None, axis: int) -> Trial:
    """The trial with these axes for the batch and the elements, if the module runs that way."""
    form = roles.stacked_form(first.tensors, batch_axis, axis)
    trial = _trial(first, form, {name: first.tensors[name] for name in roles.data})
    size = batch_first(first.tensors[roles.data[0]], batch_axis).shape[axis]
    trial = _with_mask(trial.with_runner(batched=batch_axis is not None), first.tensors, roles, size)
    trial = _batching(trial, batch_axis is not None)
    trial.run(trial.batch())
    return trial


def _with_mask(trial: Trial, tensors: Tensors, roles: Roles, size: int) -> Trial:
    """The trial with the mask argument that the module heeds best.

    An optional argument is used only if masked elements then have no effect at all.
    """
    needed = roles.mask is not None or any(name in trial.runner.call.parameters.required for name in roles.unused_masks)
    best, least = None, torch.inf
    arguments = roles.mask_arguments(tensors, trial.form, size)  # type: ignore[arg-type]
    for argument in arguments:
        candidate = trial.with_form(mask=argument)
        leak = _leak(candidate)
        if leak == 0:
            return candidate
        if leak < least / 2:
            best, least = candidate, leak
    return (best or trial.with_form(mask=arguments[0])) if needed else trial


def _leak(trial: Trial) -> float:
    """How far masked elements move the answer, relative to valid ones. It is infinite if the module fails."""
    trial = trial.with_form(blanks=False)
    if trial.size < 4:
        trial = replace(trial, sample=trial.form.resized(trial.sample, 4))
    mask = (torch.arange(trial.size, device=trial.sample.device) < trial.size - trial.size // 4)[None]
    valid, changed = along(mask, trial.sample), trial.variant(1, strength=3)
    inputs = trial.sample, trial.sample.where(valid, changed), changed.where(valid, trial.sample)
    for runner in (trial, trial.with_runner(twice=trial.runner.batched)):
        before, masked, other = (runner.answer(each, mask) for each in inputs)
        if before is not None and masked is not None and other is not None:
            # An answer for each element changes at the masked ones, so most numbers count, not all.
            if unchanged(before, masked, other).float().mean() > 0.6:
                return 0
            return float(
                (masked - before).float().abs().mean() / (other - before).float().abs().mean().clamp(min=1e-30)
            )
    return torch.inf


def _batching(trial: Trial, may_batch: bool) -> Trial:
    """The trial, knowing whether the module takes batches, keeps their samples apart, and runs on a single one."""
    two = trial.answer(trial.batch(2)) if may_batch else None
    three = None if two is None else trial.answer(trial.batch(3))
    if two is None or three is None or 3 * len(two) != 2 * len(three):
        return trial.with_runner(batched=False)
    other = trial.answer(torch.cat([trial.sample, trial.variant(7, strength=2)]))
    mingles = bool(unchanged(two, other, other).float().mean() < 0.5)
    try:
        trial.run(trial.sample)
    except ModelFailed:
        return trial.with_runner(batched=True, mingles=mingles, twice=True)
    return trial.with_runner(batched=True, mingles=mingles)


def _enlarged(trial: Trial) -> Trial:
    """A trial on more elements, if there are too few to show anything and the module takes more."""
    if trial.size > 2 or len(trial.form.fields[0].shape) > 1 or not trial.runs_on(8):
        return trial
    return replace(trial, sample=replace(trial, sample=trial.form.resized(trial.sample, 8)).variant(3))


def _element_axis(trials: list[Trial]) -> Trial:
    """Of the two first axes after the batch, the one that the module treats as elements."""
    if len(trials) == 1:
        return _enlarged(trials[0])
    first, second = trials
    if len(first.form.fields[0].shape) > 1:  # an image, or a set of arrays
        return first
    steps = first.operations()
    if first.is_plane(steps):
        return first
    unordered = [trial for trial in map(_enlarged, trials) if trial.size > 1 and not order_matters(trial)]
    if len(unordered) == 1:
        return unordered[0]
    free = [trial for trial in trials if shrinks(trial) or grows(trial)]
    if len(free) == 1 and free[0].size > 4:
        return free[0]
    short, long = sorted(trials, key=lambda trial: trial.size)
    if short.size <= 8 and long.size >= 8 * short.size:
        return long
    if len(free) == 1:
        return free[0]
    weighted = next((step for step in steps if any(len(shape) > 1 for shape in step.weights)), None)
    if weighted is not None and first.size != second.size:
        shape = next(shape for shape in weighted.weights if len(shape) > 1)
        channels = shape[0] if weighted.name in ("mm", "addmm") else shape[-2 if weighted.name == "bmm" else 1]
        if channels in (first.size, second.size):
            return second if channels == first.size else first
    if long.size >= 4 * short.size:
        return long
    raise FocuskitError(
        f"cannot tell whether the model's input has {first.size} elements or {second.size}; "
        "pass element_axis=1 or element_axis=2"
    )
