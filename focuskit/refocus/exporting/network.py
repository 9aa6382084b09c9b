"""The network on both sides of the placeholder: as the graph that takes its place, and as the flow sees it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace

import torch
from torch import Tensor, nn

from focuskit.data.batch import full_mask
from focuskit.network import Network
from focuskit.network.direct import FEATURES, Results
from focuskit.network.forms.base import Joined
from focuskit.network.forms.stacked import Stacked
from focuskit.network.hooks import Taps
from focuskit.network.rows import nearest
from focuskit.network.runner import OUTPUT
from focuskit.network.twin import twin
from focuskit.support.errors import FocuskitError

DOMAIN = "focuskit"


class _Unpadded(Stacked):
    """The same form for samples whose elements are all valid."""

    def _arranged(self, mask: Tensor) -> Joined:
        positions = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        return Joined({}, (mask.shape[1],), positions, positions, in_place=True)


def channels(network: Network) -> int | None:
    """The number of values for each element, if probing has shown it."""
    found = network._findings
    return None if found is None else sum(each.size for each in found.runner.form.fields)


def as_given(network: Network, logits: Tensor, mask: Tensor) -> Tensor:
    """The core's logits on the module's own scale, and in its own shape if they are for whole samples."""
    return network.output.from_logits(logits) if network.output.per_element else network.restore(logits, mask)


class NetworkGraph(nn.Module):
    """The elements `(1, n, ...)` of one sample to its logits and the features `(1, n, C)` of each layer.

    Attributes:
        size: the number of elements that the module needs, if it is fixed.
    """

    def __init__(self, network: Network, layers: Sequence[str]) -> None:
        super().__init__()
        self.network, self.layers, self.size = network, layers, None
        self.module = twin(network.module)
        for part in self.module.modules():  # tracing swaps the weights, which other threads must not see
            if isinstance(part, torch.jit.ScriptModule):
                raise FocuskitError("it is scripted, and torch.export needs its Python source")
            vars(part)["_parameters"] = part._parameters.copy()
        self.own = network._own_layers if network._direct else set()
        if not network._direct or not self.own.issuperset(layers):
            runner = network._probed.known.runner
            if not isinstance(runner.form, Stacked) or len(runner.form.fields) > 1:
                raise FocuskitError("it does not take its input as one tensor with an axis of elements")
            if runner.random:
                raise FocuskitError("it draws random numbers in eval mode")
            form = _Unpadded(**{each.name: getattr(runner.form, each.name) for each in fields(Stacked)})
            self.runner, self.size = replace(runner, form=form), form.size
            self.rows = {name: network._probed.rows(name, network.device) for name in layers if name not in self.own}

    def forward(self, elements: Tensor) -> tuple[Tensor, ...]:
        logits, found = self._offered(elements) if self.network._direct else (None, {})
        if logits is None or not self.own.issuperset(self.layers):
            logits, hooked = self._tapped(elements)
            found = {**found, **hooked}
        return logits.float(), *(found[name].float() for name in self.layers)

    def _offered(self, elements: Tensor) -> Results:
        if hasattr(self.module, "logits_and_layers"):
            return self.module.logits_and_layers(elements)  # type: ignore[operator]
        logits, features = self.module.logits_and_features(elements)  # type: ignore[operator]
        return logits, {FEATURES: features}

    def _tapped(self, elements: Tensor) -> Results:
        answer = self.network._probed.known.answer
        taps = Taps({site for each in self.rows.values() for site in each.sites})
        run = self.runner.run(self.module, elements, full_mask(elements, None), taps)
        values = run.seen[OUTPUT].reshape(-1, answer.width) if answer.rows is None else answer.rows.read(run)
        return answer.output.to_logits(values[:1]), {name: each.read(run)[:1] for name, each in self.rows.items()}


class Placeholder(Network):
    """A network whose every pass on one sample leaves a node for the network's graph to replace.

    Attributes:
        needed: a boolean `()`. Where it is false, the graph skips the pass and gives zeros.
        whole: the mask of the sample as it came in, under which no element has to be left out.
    """

    needed: Tensor | None = None
    whole: Tensor | None = None

    def __init__(self, graph: NetworkGraph, example: Sequence[Tensor]) -> None:
        vars(self).update(vars(graph.network))
        self.names, self.size, self.shapes = graph.layers, graph.size, [each.shape for each in example]
        self.open: list[tuple[Sequence[str], dict[str, Tensor]]] = []

    @contextmanager
    def recording(self, names: Sequence[str]) -> Iterator[dict[str, Tensor]]:
        self.open.append((names, {}))
        yield self.open[-1][1]
        self.open.pop()

    @property
    def awaited(self) -> Sequence[str]:
        return [name for names, features in self.open if not features for name in names]

    def meet(self, elements: Tensor, mask: Tensor) -> None:
        """The module has been probed before."""

    def _run(self, elements: Tensor, mask: Tensor, names: Collection[str]) -> Results:
        unknown = {*names, *self.awaited} - set(self.names)
        if unknown:
            raise FocuskitError(f"it reads the layer {min(unknown)}, which neither influence nor detectors do")
        kept = elements if mask is self.whole else elements.index_select(1, self._kept(mask[0]))
        shapes = [[1, *shape[1:]] if len(shape) == 2 else [1, kept.shape[1], shape[2]] for shape in self.shapes]
        logits, *features = torch.onnx.ops.symbolic_multi_out(
            f"{DOMAIN}::Network",
            [kept] if self.needed is None else [kept, self.needed],
            dtypes=[torch.float32] * len(shapes),
            shapes=shapes,
            version=1,
        )
        if mask is not self.whole:
            rows = (mask[0].cumsum(dim=0) - 1).clamp(min=0)
            if self.needed is None:
                features = [each.index_select(1, rows) for each in features]
            if self.output.per_element:  # a dropped element has the answer of the nearest kept one
                rows = rows[nearest(elements[..., :3], elements[..., :3], mask)[0]]
                logits = logits.index_select(1, rows if self.needed is None else rows * self.needed)
        layers = dict(zip(self.names, features, strict=True))
        for recorded, found in self.open:
            if not found:
                found.update({name: layers[name] for name in recorded})
        return logits, layers

    def _kept(self, valid: Tensor) -> Tensor:
        """The numbers of the valid elements, which repeat for a module that needs a fixed number."""
        kept = valid.nonzero()[:, 0]
        return kept if self.size is None else kept[torch.arange(self.size) % valid.sum()]
