"""Which of a module's outputs is its answer, and what that means."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from focuskit.network.answer import Answer
from focuskit.network.arguments import last_name
from focuskit.network.hooks import tensors_in
from focuskit.network.output import MULTI_LABEL, Output, problem_types
from focuskit.network.probe.layers import Survey
from focuskit.network.probe.trial import Operation, Trial
from focuskit.network.runner import OUTPUT
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose

_DECLARED = {
    "logits": Output(),
    "probabilities": Output("probabilities"),
    "log-probabilities": Output("log-probabilities"),
    "multi-label": Output(multi_label=True),
}
_ANSWER_WORDS = ("logit", "prob", "pred", "score", "out")
_LINEAR = ("AddmmBackward0", "MmBackward0", "ConvolutionBackward0", "LinearBackward0")


def with_key(trial: Trial) -> Trial:
    """The trial, knowing which of several tensors is the answer: one named so, or the first that no layer reads."""
    returned = tensors_in(trial.run(trial.batch()).returned)
    keys = [key for key, tensor in returned.items() if tensor.is_floating_point() and last_name(key) != "loss"]
    if len(returned) == 1 or not keys:
        return trial
    named = [key for word in _ANSWER_WORDS for key in sorted(keys, key=len) if word in last_name(key)]
    if named or len(keys) == 1:
        return trial.with_runner(key=(named or keys)[0])
    with torch.enable_grad():
        returned = tensors_in(trial.run(trial.batch().requires_grad_(trial.sample.is_floating_point())).returned)
    layers = [node for node in _upstream(returned[key].grad_fn for key in keys) if node.name() in _LINEAR]
    read = _upstream(earlier for node in layers for earlier, _ in node.next_functions)
    return trial.with_runner(key=next((key for key in keys if not _is_among(returned[key], read)), keys[0]))


def find_answer(trial: Trial, steps: list[Operation], declared: str | None) -> Answer:
    """The layout and meaning of the output. `declared` is the user's word for its scale."""
    survey = Survey(trial, None)
    given = survey.base.seen[OUTPUT]
    readings = [each for each in survey.readings(OUTPUT) if each.rows.before == each.rows.after == 0]
    readings = [each for each in readings if each.cells == survey.base.joined.grid[0] and len(each.rows.axes) == 1]
    readings = [each for each in readings if not each.rows.scaled]
    if not (len(readings) == 1 and readings[0].sure):
        readings = survey.confirmed(readings)
    if readings:
        rows, values = readings[0].rows, readings[0].rows.read(survey.base).flatten(0, 1)
        shape = tuple(length for axis, length in enumerate(given.shape) if axis not in (rows.batch_axis, *rows.axes))
        packed = survey.base.joined.flat or not trial.runner.batched
        answer = Answer(Output(per_element=True), values.shape[1], shape, rows, packed=packed)
    else:
        answer, values = _per_sample(trial, survey)
    if sum(length > 1 for length in answer.shape) > 1:
        raise _unknown(given)
    output = _meaning(trial, values.float(), torch.finfo(given.dtype).eps, steps, declared)
    return replace(answer, output=replace(output, single=answer.width == 1, per_element=answer.rows is not None))


def _per_sample(trial: Trial, survey: Survey) -> tuple[Answer, Tensor]:
    given = survey.base.seen[OUTPUT]
    if survey.resized is not None and survey.resized.seen[OUTPUT].shape != given.shape:
        raise _unknown(given)
    if not trial.runner.batched:
        shape = (-1, *given.shape[given.shape[:1] == (1,) and given.ndim > 1 :])
        return Answer(Output(), given.numel(), shape, lone=tuple(given.shape)), given.reshape(1, -1)
    given = trial.run(trial.batch(3)).seen[OUTPUT]
    axis = next(axis for axis, length in enumerate(given.shape) if length > 1)
    if given.shape[axis] != 3 or trial.run(trial.batch(2)).seen[OUTPUT].shape[axis] != 2:
        raise _unknown(given)
    return Answer(Output(), given.numel() // 3, (*given.shape[:axis], -1, *given.shape[axis + 1 :])), given.reshape(
        3, -1
    )


def _meaning(trial: Trial, values: Tensor, precision: float, steps: list[Operation], declared: str | None) -> Output:
    """The scale of values `(rows, classes)`, and whether their classes exclude each other."""
    several, tolerance = values.shape[1] > 1, max(1e-4, 4 * precision)
    bounded = bool(((values >= 0) & (values <= 1)).all())
    summing = several and bounded and bool(((values.sum(dim=1) - 1).abs() < tolerance).all())
    last = max((at for at, step in enumerate(steps) if step.weights), default=0)
    squashed = bounded and any(step.name == "sigmoid" for step in steps[last:])
    problems = problem_types(trial.module)
    if declared is not None:
        output = choose("output", declared, _DECLARED)
        if declared == "multi-label":
            return Output("probabilities" if squashed else "logits", multi_label=several)
        return replace(output, multi_label=declared == "probabilities" and several and not summing)
    if "regression" in problems:
        raise FocuskitError("the model's config says that it is a regression, and focuskit needs classes")
    if summing:
        return Output("probabilities")
    if several and (values.logsumexp(dim=1).abs() < tolerance).all():
        return Output("log-probabilities")
    multi_label = several and (squashed or MULTI_LABEL in problems)
    return Output("probabilities" if squashed else "logits", multi_label=multi_label)


def _upstream(nodes: Iterable[Any]) -> set[Any]:
    """These nodes of an autograd graph, and all that they were computed from."""
    found, waiting = set(), list(nodes)
    while waiting:
        node = waiting.pop()
        if node is not None and node not in found:
            found.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return found


def _is_among(tensor: Tensor, nodes: set[Any]) -> bool:
    """Whether the tensor, or the one that it is a view of, was made by one of these nodes."""
    return tensor.grad_fn in nodes or (tensor._base is not None and tensor._base.grad_fn in nodes)


def _unknown(given: Tensor) -> FocuskitError:
    return FocuskitError(
        f"the model gives shape {tuple(given.shape)}, not class scores for each sample or for each element"
    )
