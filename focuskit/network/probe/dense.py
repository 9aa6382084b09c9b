"""Whether an input is an image or a volume, and how it or a series is cut into patches."""

import math
from dataclasses import replace

from focuskit.data.batch import full_mask
from focuskit.network.forms.base import Field
from focuskit.network.forms.patches import Patches
from focuskit.network.probe.axes import grows, order_matters, shrinks
from focuskit.network.probe.trial import Operation, Trial
from focuskit.network.runner import OUTPUT
from focuskit.support.errors import FocuskitError

_PATCHES_A_SIDE = {1: 32, 2: 14, 3: 6}
_MOST_COLOURS = 4


def is_dense(trial: Trial, steps: list[Operation]) -> bool:
    """Whether the input is one image or volume, and not a set of arrays, such as the tiles of a slide."""
    shape = trial.form.fields[0].shape
    if len(shape) not in (2, 3):
        return trial.is_plane(steps)
    if _convolved_axes(trial, steps) and (trial.size > 1 or not grows(trial)):
        return True
    if len(shape) == 2 and (trial.size <= _MOST_COLOURS or _colours_last(trial)):
        return True
    return not shrinks(trial) and order_matters(trial)


def in_patches(trial: Trial, steps: list[Operation]) -> Trial:
    """The trial with patches in place of single values. Any other input is of the whole sample."""
    main, *others = trial.form.fields
    own = trial.form.join(trial.sample, full_mask(trial.sample, None)).tensors
    others = [Field(each.name, tuple(own[each.name].shape[1:]), each.dtype, None) for each in others]
    for other in others:
        if sum(length > _MOST_COLOURS for length in other.shape) > 1:
            raise FocuskitError(
                f"{main.name} and {other.name} are separate images; wrap the model to take them as the channels of one"
            )
    dense, channel_axis = own[main.name], _channel_axis(trial, steps)
    channels, *extent = (dense[:, None] if channel_axis is None else dense.movedim(channel_axis, 1)).shape[1:]
    answer = trial.run(trial.batch()).seen[OUTPUT]
    per_step = len(extent) == 1 and extent[0] in answer.shape[1:]
    patch = (1,) if per_step else _patch(extent, steps)
    field = Field(main.name, (channels, *patch), main.dtype)
    form = Patches((field, *others), "sequence" if len(extent) == 1 else "image", channel_axis)
    return replace(trial.with_runner(form=form), sample=form.split(own)[0])


def _channel_axis(trial: Trial, steps: list[Operation]) -> int | None:
    """1, -1, or None if the input has no axis for channels."""
    shape = trial.form.fields[0].shape
    if not shape or trial.is_plane(steps):
        return None
    axes = _convolved_axes(trial, steps) if len(shape) > 1 else []
    if axes:
        return axes[0]
    return -1 if _colours_last(trial) else 1


def _convolved_axes(trial: Trial, steps: list[Operation]) -> list[int | None]:
    """The channel axes under which a convolution reads the whole input."""
    whole = trial.size, *trial.form.fields[0].shape
    layouts = {1: whole, -1: (whole[-1], *whole[:-1]), None: (1, *whole)}
    read = {step.inputs[0][1:] for step in steps if step.name == "convolution"}
    return [axis for axis, layout in layouts.items() if layout in read]


def _colours_last(trial: Trial) -> bool:
    shape = trial.form.fields[0].shape
    return len(shape) == 2 and shape[1] <= _MOST_COLOURS < min(trial.size, shape[0]) and order_matters(trial)


def _patch(extent: list[int], steps: list[Operation]) -> tuple[int, ...]:
    """The model's own patches if it has large ones, or else a power of two that gives a handy number."""
    side = 2 ** max(0, round(math.log2(math.prod(extent) ** (1 / len(extent)) / _PATCHES_A_SIDE[len(extent)])))
    stem = next((step for step in steps if step.name == "convolution"), None)
    tiles = stem is not None and stem.inputs[0][2:] == tuple(extent) and stem.inputs[1][2:] == stem.stride
    if stem is not None and tiles and 2 * max(stem.stride) > side:
        return stem.stride
    return tuple(min(side, length) for length in extent)
