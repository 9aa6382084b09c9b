"""What the elements are, and how few of them the module runs on."""

import math
from bisect import bisect_left
from dataclasses import replace

import torch
from torch import Tensor

from focuskit.network.arguments import last_name
from focuskit.network.forms.patches import Patches
from focuskit.network.forms.stacked import Stacked
from focuskit.network.probe.axes import grows, order_matters, shrinks
from focuskit.network.probe.dense import in_patches, is_dense
from focuskit.network.probe.roles import COORDINATES
from focuskit.network.probe.trial import Operation, Trial, unchanged
from focuskit.network.protocols import Kind

_RANDOM = {"rand", "randn", "randint", "randperm", "multinomial", "normal", "uniform", "bernoulli", "random"}
_NEIGHBOURS = {"topk", "sort", "argsort", "argmin", "argmax", "cdist_forward", "euclidean_dist", "knn", "fps", "radius"}
_POINT_NAMES = (*COORDINATES, "points", "point", "pts", "cloud", "clouds", "pc", "point_cloud", "pointcloud")
_LARGEST_TRIAL = 2048


def with_chance(trial: Trial, steps: list[Operation]) -> Trial:
    """The trial, knowing whether the module draws random numbers, also from NumPy or Python."""
    if any(step.name.removesuffix("_like") in _RANDOM for step in steps):
        return trial.with_runner(random=True)
    first, *others = (trial.answer(trial.batch(), seed=seed) for seed in range(3))
    return trial.with_runner(
        random=first is not None and not all(unchanged(first, each, None).all() for each in others)
    )


def with_kind(trial: Trial, steps: list[Operation], may_cut: bool) -> Trial:
    """The trial with a form of the right kind. With `may_cut`, dense inputs become patches or windows."""
    form = trial.form
    if not isinstance(form, Stacked):
        return trial if form.kind == "graph" else _smaller(trial.with_form(kind=_unordered_kind(trial)))
    if hasattr(trial.module, "element_grid"):
        return trial.with_form(kind="image", grid=trial.module.element_grid)
    if not form.fields[0].dtype.is_floating_point and form.fields[0].dtype != torch.uint8:
        return trial.with_form(kind="tokens")
    whole = form.mask is None and form.lengths is None and form.batch_axis == 0
    plain = whole and all(field.axis is None for field in form.fields[1:])
    if may_cut and whole and is_dense(trial, steps):
        return in_patches(trial, steps)
    windows = any(step.name == "convolution" and math.prod(step.inputs[1][2:]) > 1 for step in steps)
    searches = any(step.name in _NEIGHBOURS for step in steps) or trial.runner.random
    if not order_matters(trial) or (searches and not windows and _unordered_kind(trial) == "points"):
        return _smaller(trial.with_form(kind=_unordered_kind(trial)))
    if searches and _unordered_kind(trial) == "points" and _on_a_surface(trial.sample):
        return _smaller(trial.with_form(kind="points"))
    series = form.fields[0].axis == 2 or (windows and not form.fields[0].shape)
    if may_cut and plain and series and len(form.fields[0].shape) < 2:
        return in_patches(trial, steps)
    return trial.with_form(kind="sequence")


def with_sizes(trial: Trial) -> tuple[Trial, int, int | None]:
    """The trial with a form that keeps to the sizes that the module runs on, and the least and most that it takes."""
    form = trial.form
    if form.kind == "image" or isinstance(form, Patches):
        return trial, 1, trial.size
    most = None if grows(trial) else trial.size
    if isinstance(form, Stacked) and trial.size > 1 and not shrinks(trial):
        return trial.with_form(size=trial.size), 1, most
    if isinstance(form, Stacked) and form.mask is not None:
        return trial, 1, most
    return trial, 1 if trial.runs_on(1) else 1 + bisect_left(range(1, trial.size), True, key=trial.runs_on), most


def with_padding_id(trial: Trial, known: int | None) -> Trial:
    """The trial, knowing the token that a module without a mask ignores at the end of a text, if it has one."""
    form = trial.form
    if not isinstance(form, Stacked) or form.kind != "tokens" or form.mask or form.size or trial.sample.ndim != 2:
        return trial
    padding = known or 0
    text = trial.sample[trial.sample != padding][None, : max(1, trial.size - 2)]
    if not text.numel():
        return trial
    padded = torch.nn.functional.pad(text, (0, 2), value=padding)
    before, after, other = map(trial.answer, (text, padded, replace(trial, sample=text).variant(1)))
    ignored = before is not None and unchanged(before, after, other).all()
    return replace(trial.with_form(padding_id=padding), sample=text) if ignored else trial


def _smaller(trial: Trial) -> Trial:
    """A trial on fewer elements of a large set, if the module runs on them."""
    if trial.size <= _LARGEST_TRIAL:
        return trial
    smaller = replace(trial, sample=trial.sample[:, :: math.ceil(trial.size / _LARGEST_TRIAL)])
    return smaller if shrinks(smaller) and grows(smaller) else trial


def _unordered_kind(trial: Trial) -> Kind:
    """Points have three channels, or begin with three that are named or look like coordinates."""
    main = trial.form.fields[0]
    if len(main.shape) != 1 or not 3 <= main.size <= 16 or not trial.real:
        return "set"
    return "points" if main.size == 3 or last_name(main.name) in _POINT_NAMES or _on_a_surface(trial.sample) else "set"


def _on_a_surface(sample: Tensor) -> bool:
    """Whether most neighbourhoods in the first three channels are flat. In a filled volume the ratio is about 0.15."""
    points = sample[0, :: math.ceil(sample.shape[1] / _LARGEST_TRIAL), :3].float().cpu()
    if len(points) < 64:
        return False
    near = points[torch.cdist(points[:: len(points) // 64], points).topk(12, largest=False).indices]
    near = near - near.mean(dim=1, keepdim=True)
    spreads = torch.linalg.eigvalsh(near.mT @ near)
    return bool((spreads[:, 0] / spreads.sum(dim=1).clamp(min=1e-30)).median() < 0.09)
