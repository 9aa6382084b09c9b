"""Exporting a refocuser, and checking the graph against it."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
import torch
from onnx import ModelProto
from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.influence import Captum
from focuskit.network.direct import FEATURES
from focuskit.refocus.compose import Step, Stepwise
from focuskit.refocus.exporting.flow import Flow
from focuskit.refocus.exporting.joining import join
from focuskit.refocus.exporting.network import NetworkGraph, Placeholder, as_given
from focuskit.refocus.exporting.tracing import NotExportable, blaming, to_graph
from focuskit.refocus.refocuser import Refocuser
from focuskit.support.errors import FocuskitError

_TOLERANCE = 0.02  # of the logits' range; rounding can swap two neighbours, or two elements of equal influence


def exported(refocuser: Refocuser, trials: Tensor, name: str) -> ModelProto:
    """The calibrated refocuser as a model from a batch `name` of any length to `logits`, `focus` and `flagged`.

    Args:
        trials: a few samples `(B, N, ...)` of the shape that the model is to take. It is run on them in
            onnxruntime, and refused if it does not answer as the refocuser does.
    """
    steps, network = _steps(refocuser), refocuser.network
    expected = refocuser.answer(trials, full_mask(trials, None))
    layers = [network.layer_name or FEATURES, *refocuser.judge.layers]
    with blaming("the model"), torch.no_grad():
        module = NetworkGraph(network, list(dict.fromkeys(layers)))
        example = module(trials[:1])
        inner = _network_graph(module, trials, thinned=bool(steps))

    def attempt(count: int) -> tuple[ModelProto, list[np.ndarray]]:
        flow = Flow(Placeholder(module, example), refocuser.provider, refocuser.judge, steps[:count], trials.shape[1])
        model = join(to_graph(flow, trials[0]), inner, name)
        return model, _session(model).run(None, {name: trials.numpy()})

    try:
        model, (logits, focus, flagged) = attempt(len(steps))
    except NotExportable:
        raise
    except Exception:  # a failure after tracing does not say whose it is, so the steps are added one at a time
        parts = [f"the influence {refocuser.provider.name} or a detector", *(f"the edit {s.edit.name}" for s in steps)]
        for count, part in enumerate(parts):
            with blaming(part):
                attempt(count)
        raise
    wanted = as_given(network, expected.logits, expected.kept)
    same_focus = np.median(np.abs(focus - expected.focus.numpy())) <= _TOLERANCE
    same_flags = np.sum(flagged != np.asarray(expected.flagged)) <= 1  # one sample may lie on the threshold
    if not (_mostly_close(logits, wanted) and same_focus and same_flags):
        raise FocuskitError(
            f"the influence {refocuser.provider.name} with the policy {refocuser.policy.name} cannot be exported: "
            "the graph answers differently in onnxruntime"
        )
    return model


def _steps(refocuser: Refocuser) -> Sequence[Step]:
    """The policy's steps, once all is refused that is known to have no graph."""
    policy, provider = refocuser.policy, refocuser.provider
    if refocuser.network.device.type != "cpu":
        raise FocuskitError(f"the model is on {refocuser.network.device}; move it to the CPU to export it")
    if isinstance(provider, Captum):
        raise FocuskitError(f"the influence {provider.name} cannot be exported: it needs gradients")
    if not isinstance(policy, Stepwise):
        raise FocuskitError(f"the policy {policy.name} cannot be exported: it is not made of steps")
    for step in policy.steps:
        if step.edit.random:
            raise FocuskitError(f"the edit {step.edit.name} cannot be exported: it draws random numbers")
    return policy.steps


def _network_graph(module: NetworkGraph, trials: Tensor, thinned: bool) -> ModelProto:
    """The graph takes any number of elements if a step may drop some, and if it can."""
    if thinned and module.size is None:
        try:
            graph = to_graph(module, trials[:1], free_axis=1)
            _check_network(graph, module, trials, thinned=True)
            return graph
        except Exception:  # such as `MaxPool1d(x.size(-1))`, which fixes the number in tracing
            if _ignores_repeats(module, trials[:1]):
                module.size = trials.shape[1]
            else:
                to_graph(module, trials[:1])  # a fault of another kind is reported as such
                raise FocuskitError(
                    "its graph is bound to one number of elements, so only the policy none can be exported"
                ) from None
    graph = to_graph(module, trials[:1])
    _check_network(graph, module, trials, thinned=False)
    return graph


def _ignores_repeats(module: NetworkGraph, sample: Tensor) -> bool:
    """Whether kept elements can stand in for dropped ones, as they can before a maximum."""
    size = sample.shape[1]
    count = max(size * 3 // 5, module.network.min_elements)
    return torch.allclose(module(sample[:, :count])[0], module(sample[:, torch.arange(size) % count])[0], atol=1e-5)


def _check_network(graph: ModelProto, module: NetworkGraph, trials: Tensor, thinned: bool) -> None:
    """Tracing may fix a choice that the module makes by the number of elements, so other numbers are tried too."""
    session, size = _session(graph), trials.shape[1]
    for count in [size, size - 1, size * 3 // 5, size // 4] if thinned else [size]:
        samples = trials[:3, None, : max(count, module.network.min_elements)]
        given = [session.run(None, {graph.graph.input[0].name: each.numpy()})[0][0] for each in samples]
        if not _mostly_close(np.stack(given), torch.cat([module(each)[0] for each in samples])):
            raise FocuskitError(f"on {samples.shape[2]} elements, its graph answers differently in onnxruntime")


def _mostly_close(given: np.ndarray, wanted: Tensor) -> bool:
    errors = (torch.from_numpy(given) - wanted).abs().reshape(len(wanted), -1).mean(dim=1)
    return bool(errors.median() <= _TOLERANCE * wanted.std() + 1e-4)


def _session(model: ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
