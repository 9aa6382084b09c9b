"""All that trial runs show of a module."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from focuskit.network.answer import Answer
from focuskit.network.arguments import Call, GraphSlots, Slot, Tensors
from focuskit.network.hooks import Site, Taps
from focuskit.network.probe.axes import FirstInput, find_axes
from focuskit.network.probe.kinds import with_chance, with_kind, with_padding_id, with_sizes
from focuskit.network.probe.outputs import find_answer, with_key
from focuskit.network.probe.trial import Trial
from focuskit.network.runner import ModelFailed, Runner
from focuskit.network.twin import twin


@dataclass(frozen=True)
class Hints:
    """What the user said, and what need not be found out.

    Attributes:
        axis: of the elements in the module's main input.
        output: the scale of the answer, and `key` its place among several tensors.
    """

    axis: int | None = None
    output: str | None = None
    key: str | None = None


@dataclass(frozen=True)
class Findings:
    """How to run a module and read its answer.

    Attributes:
        sample: the elements `(1, N, ...)` that were tried, on which layers are tried later.
        embedding: the submodule that takes the ids, if the elements are ids.
    """

    runner: Runner
    answer: Answer
    sample: Tensor
    min_elements: int
    max_elements: int | None
    embedding: str | None

    def trial(self, module: nn.Module, device: torch.device) -> Trial:
        """A new trial of the module."""
        return Trial(twin(module), self.runner, self.sample.to(device))


def examine(module: nn.Module, call: Call, tensors: Tensors, valid: Tensor | None, hints: Hints) -> Findings:
    """The findings for the first way of passing these inputs that the module runs on.

    `valid` is a mask `(B, N)` that the caller gave beside the module's own inputs.
    """
    stand_in, faults = twin(module), []
    with torch.inference_mode(False), torch.no_grad():
        for other, inputs, axis in _attempts(stand_in, call, tensors, hints.axis):
            try:
                trial = find_axes(FirstInput(stand_in, other, inputs, hints.key, valid), axis)
            except ModelFailed as error:
                faults.append(error)
            else:
                return _completed(trial, may_cut=axis is None and valid is None, hints=hints)
    raise faults[0]


def _attempts(
    module: nn.Module, call: Call, tensors: Tensors, axis: int | None
) -> Iterator[tuple[Call, Tensors, int | None]]:
    """The inputs as given and in the weights' type; then a lone `(B, N, C)` in the layouts of other libraries."""
    weights = [weight.dtype for weight in module.parameters() if weight.is_floating_point()]
    dtype = weights[0] if weights else torch.float32
    given = {name: tensor.clone() for name, tensor in tensors.items()}  # the caller's may be inference tensors
    typed = {name: tensor.to(dtype) if tensor.is_floating_point() else tensor for name, tensor in given.items()}
    differ = [tensor.dtype for name, tensor in given.items() if tensor.dtype != typed[name].dtype]
    if differ and torch.float64 not in differ:
        yield call, given, axis
    yield call, typed, axis
    name, main = next(iter(typed.items()), ("", torch.empty(0)))
    if main.ndim > 2 and main.dtype in (torch.int16, torch.int32, torch.int64):
        main = main.to(dtype)
        yield call, typed | {name: main}, axis
    if len(typed) != 1 or main.ndim != 3 or not main.is_floating_point() or axis not in (None, 1):
        return
    yield call, {name: main.mT}, None if axis is None else 2
    count, size, channels = main.shape
    rows, batch = main.flatten(0, 1), torch.arange(count, device=main.device).repeat_interleave(size)
    names = call.parameters.names
    split = {"pos": rows[:, :3], "x": rows[:, 3:]} if channels > 3 else {"pos": rows}
    if "batch" in names[1:]:
        flat = split if {"pos", "x"} <= set(names) else {"pos" if "pos" in names else name: rows}
        absent = {"x": None} if "x" in names and "x" not in flat else {}
        template = absent | {each: Slot(each) for each in [*flat, "batch"]}
        yield replace(call, template=template), flat | {"batch": batch}, None
    elif any(type(part).__module__.startswith("torch_geometric") for part in module.modules()) or name == "data":
        entries = split | {"batch": batch, "ptr": torch.arange(count + 1, device=main.device) * size}
        graph = GraphSlots({key: Slot(f"{name}.{key}") for key in entries})
        yield replace(call, template={name: graph}), {f"{name}.{key}": value for key, value in entries.items()}, None


def _completed(trial: Trial, may_cut: bool, hints: Hints) -> Findings:
    trial = trial if hints.key is not None else with_key(trial)
    steps = trial.operations()
    trial = with_kind(with_chance(trial, steps), steps, may_cut)
    trial, least, most = with_sizes(trial)
    embedding = _embedding(trial)
    trial = with_padding_id(trial, embedding and getattr(trial.module.get_submodule(embedding), "padding_idx", None))  # type: ignore[arg-type]
    return Findings(trial.runner, find_answer(trial, steps, hints.output), trial.sample, least, most, embedding)


def _embedding(trial: Trial) -> str | None:
    """The name of the `nn.Embedding` that is given the ids as they are."""
    if trial.real:
        return None
    sites = [Site(name, 0, -1) for name, part in trial.module.named_modules() if isinstance(part, nn.Embedding)]
    run = trial.run(trial.batch(), Taps(sites))
    ids = run.joined.tensors[trial.form.fields[0].name].flatten()
    return next((site.name for site in sites if site in run.seen and torch.equal(run.seen[site].flatten(), ids)), None)
