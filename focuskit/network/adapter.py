"""Any `nn.Module`, seen as a function of a ragged batch of elements."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from focuskit.data.batch import full_mask
from focuskit.data.samples import Samples
from focuskit.network import direct
from focuskit.network.arguments import Parameters
from focuskit.network.direct import FEATURES, Results
from focuskit.network.forms.base import Form
from focuskit.network.hooks import OPERATION, find_layer
from focuskit.network.intake import Intake
from focuskit.network.output import MULTI_LABEL, Output, problem_types
from focuskit.network.probe.findings import Findings, Hints
from focuskit.network.probed import Probed
from focuskit.network.protocols import Kind
from focuskit.network.twin import twin, unwrapped
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose

Channels = Literal["first", "last"]

_running: ContextVar[tuple[nn.Module, nn.Module, int] | None] = ContextVar("running", default=None)
_recordings: ContextVar[tuple[tuple[Sequence[str], dict[str, Tensor]], ...]] = ContextVar("recordings", default=())


class Network:
    """Runs a module on elements `(B, N, ...)` under a `(B, N)` mask, without changing it.

    A module that offers its own features (see `focuskit.network.protocols`) is called directly. Any
    other is probed on its first input, and `describe` says what was found. The arguments are for
    what probing gets wrong or refuses to guess.

    Args:
        module: gives class scores, alone or in a tuple or dict.
        layer: the submodule whose output holds the elements' features. `name#2` is its second call.
        input_channels: "first" if the module takes `(B, C, N)` and you want to give it `(B, N, C)`.
        feature_channels: whether the layer gives its channels before or after its rows.
        min_elements: the fewest elements the module can run on. Refocusing keeps at least these.
        embedding: the submodule that turns integer elements, such as token ids, into vectors.
        element_axis: the axis of the module's main input along which the elements lie.
        output: "logits", "probabilities", "log-probabilities" or "multi-label".
        output_key: the answer's key or position, if the module gives several tensors.
    """

    def __init__(
        self,
        module: nn.Module,
        layer: str | None = None,
        *,
        input_channels: Channels = "last",
        feature_channels: Channels | None = None,
        min_elements: int | None = None,
        embedding: str | None = None,
        element_axis: int | None = None,
        output: str | None = None,
        output_key: str | int | None = None,
    ) -> None:
        if not isinstance(module, nn.Module):
            raise FocuskitError(f"expected a torch.nn.Module, got {type(module).__name__}")
        self._given, self._module = module, unwrapped(module)
        self._direct = direct.speaks_core(self._module)
        parameters = Parameters.of(self._module)
        self._takes_mask = "mask" in parameters.names
        self._min_elements: int | None = min_elements or getattr(self._module, "min_elements", None)
        embedding = embedding or getattr(self._module, "embedding_layer", None)
        self._embedding = None if embedding is None else self._own_name(embedding)
        self._layer = None if layer is None else self._layer_named(layer)
        self.layer_named = layer is not None
        transposed = choose("input_channels", input_channels, {"first": True, "last": False})
        hints = Hints(-1 if transposed else element_axis, output, None if output_key is None else str(output_key))
        self._declared = Output(multi_label=output == "multi-label" or MULTI_LABEL in problem_types(self._module))
        self._probed = Probed(self._module, hints, feature_channels)
        self._intake = Intake(self._probed, parameters, self._direct, transposed, self._embedding is not None)

    @property
    def module(self) -> nn.Module:
        """The module; inside `running`, its twin."""
        active = _running.get()
        return active[1] if active is not None and active[0] is self._module else self._module

    @property
    def device(self) -> torch.device:
        """Where the module's weights are."""
        return next(chain(self._module.parameters(), self._module.buffers()), torch.empty(0)).device

    @property
    def kind(self) -> Kind:
        """What the elements are."""
        found = self._findings
        return getattr(self._module, "element_kind", "set" if found is None else found.runner.form.kind)

    @property
    def output(self) -> Output:
        """What the logits mean."""
        if self._findings is not None:
            return self._findings.answer.output
        return self._declared

    @property
    def classes(self) -> int | None:
        """The number of logits, once probing has shown it."""
        return None if self._findings is None else self._findings.answer.classes

    @property
    def form(self) -> Form | None:
        """How a probed module's input is cut into elements."""
        return None if self._findings is None else self._findings.runner.form

    @property
    def width(self) -> int | None:
        """Only `elements[..., :width]` are data. The rest, such as a node's edges, has to stay as it is."""
        return None if self._findings is None else self._findings.runner.form.width

    @property
    def min_elements(self) -> int:
        """The fewest elements that the module runs on."""
        return self._min_elements or (1 if self._findings is None else self._findings.min_elements)

    @property
    def max_elements(self) -> int | None:
        """The number of elements in the first input, if no more can be added."""
        return None if self._findings is None else self._findings.max_elements

    @property
    def transposes(self) -> bool:
        """Whether the module is given its channels before its elements."""
        return self._findings is not None and self._findings.runner.form.fields[0].axis != 1

    @property
    def layer_name(self) -> str | None:
        """The layer that features are read at. It is None for a module's own features, or if it has no such layer."""
        if self._layer is not None or self._findings is None:
            return self._layer
        return self._probed.offered(self.device)[1]

    @property
    def default_influence(self) -> str:
        """Votes if there are features to count them on, or else the gradient."""
        return "saliency" if self._findings is not None and self.layer_name is None else "argmax"

    def split(self, /, *inputs: Any, **named: Any) -> tuple[Tensor, Tensor]:
        """What the module takes, or elements and a mask, as checked elements and their mask."""
        return self._intake.split(inputs, named, self.device)

    def meet(self, elements: Tensor, mask: Tensor) -> None:
        """Probe the module on these elements in the core's form, unless it needs no probing or has had it."""
        if not self._direct:
            self._intake.meet(elements, mask)

    def as_module(self) -> nn.Module:
        """Give a module from elements `(B, N, ...)` and an optional mask to logits. It may be the module itself."""
        return self._module if self._direct else _CoreForm(self)

    def batches(self, data: Any) -> Iterator[tuple[Tensor, Tensor, Tensor | None]]:
        """The elements, mask and any labels of each batch of a tensor, array, list, `Dataset` or `DataLoader`."""
        return self._intake.batches(data, self.device)

    def samples(self, data: Any, limit: int | None = None, seed: int = 0) -> Samples:
        """The same data as one padded set, or a seeded choice of `limit` samples. Missing labels are -1."""
        return self._intake.samples(data, self.device, limit, seed)

    def restore(self, logits: Tensor, mask: Tensor) -> Tensor:
        """The core's logits in the shape and scale of the module's own output. `mask` is the one from `split`."""
        return logits if self._findings is None else self._findings.answer.restore(logits, mask)

    def layers(self) -> list[str]:
        """Name a few layers, from shallow to deep, that have features for each element. There may be none."""
        if self._direct:
            own = list(getattr(self._module, "layer_names", [FEATURES]))
        else:
            own = list(self._probed.offered(self.device)[0])
        return own if self._layer in (None, FEATURES, *own) else [*own, str(self._layer)]

    def with_layer(self, name: str) -> Self:
        """The same network with its features read at another layer."""
        other = copy.copy(self)
        other._layer = self._layer_named(name)
        return other

    def describe(self) -> str:
        """Say what was found out about the module, in plain words."""
        found = self._findings
        if found is None:
            return "The model gives its own features." if self._direct else "The model has not seen an input yet."
        place = "" if found.runner.key is None else f" as entry {found.runner.key} of its output"
        told = [found.runner.form.describe(), f"The model gives {self.output.describe()}{place}."]
        if self.layer_name is None:
            told.append("No layer has a row for each element.")
        else:
            told.append(
                f"Features are read at {self.layer_name}{self._probed.rows(self.layer_name, self.device).describe()}."
            )
        if found.runner.random:
            told.append("It draws random numbers, so each sample is run alone from one seed.")
        elif found.runner.mingles:
            told.append("Its answers depend on the rest of the batch, so each sample is run alone.")
        return " ".join(told)

    @contextmanager
    def running(self, seed: int | None = None) -> Iterator[None]:
        """The context for passes: without gradients, on a twin in eval mode that no other thread sees.

        A module that draws random numbers draws them from `seed`, which is 0 unless an outer block has one.
        """
        active = _running.get()
        if active is None or active[0] is not self._module:
            active = self._module, twin(self._module), 0
        token = _running.set((active[0], active[1], active[2] if seed is None else seed))
        try:
            with torch.no_grad():
                yield
        finally:
            _running.reset(token)

    @contextmanager
    def recording(self, names: Sequence[str]) -> Iterator[dict[str, Tensor]]:
        """The features `(B, N, C)` of these layers, from the first pass that this thread makes in the block."""
        features: dict[str, Tensor] = {}
        token = _recordings.set((*_recordings.get(), (names, features)))
        try:
            yield features
        finally:
            _recordings.reset(token)

    @property
    def awaited(self) -> Sequence[str]:
        """The layers that open recordings still lack."""
        return [name for names, features in _recordings.get() if not features for name in names]

    def record(self, elements: Tensor, mask: Tensor) -> None:
        """Make a pass if an open recording is still empty."""
        if self.awaited:
            self.logits(elements, mask)

    def logits(self, elements: Tensor, mask: Tensor) -> Tensor:
        """Give the logits `(B, classes)`, or `(B, N, classes)` with an answer for dropped elements too."""
        return self._run(elements, mask, ())[0]

    def logits_and_features(self, elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Give the logits and the features `(B, N, C)`. The features at padding mean nothing."""
        self.meet(elements, mask)
        name = self.layer_name or (FEATURES if self._direct else None)
        if name is None:
            raise FocuskitError("no layer of the model has a feature vector for each element; use influence saliency")
        logits, layers = self._run(elements, mask, [name])
        return logits, layers[name]

    def member_logits(self, elements: Tensor, mask: Tensor) -> Tensor:
        """`(B, members, classes)`: each voter's logits, of a module that is a vote."""
        members = getattr(self.module, "member_logits", None)
        if members is None:
            return self.logits(elements, mask)[:, None]
        return members(elements.clone(), mask=None if mask.all() else mask)

    def in_one_call(self, elements: Tensor, mask: Tensor) -> bool:
        """Whether a pass on this batch calls the module only once."""
        if self._direct:
            return self._takes_mask or len(mask.sum(dim=1).unique()) == 1
        return len(self._intake.meet(elements, mask).runner.groups(elements, mask)) == 1

    def embed(self, elements: Tensor) -> Tensor:
        """Give what gradients are taken at, `(B, N, ...)`: the embedding layer's output, or else the elements."""
        values, layer = elements[..., : self.width], self._embedding_layer
        if layer is not None:
            if self._findings is not None:
                main = self._findings.runner.form.fields[0]
                values = main.own(values.reshape(*values.shape[:2], *main.shape))
            return self._private().get_submodule(layer)(values)
        if not elements.is_floating_point():
            raise FocuskitError("integer elements have no gradient; name the layer that embeds them with embedding=")
        return values

    def logits_from(self, embedded: Tensor, elements: Tensor, mask: Tensor) -> Tensor:
        """Give the logits with `embedded` in place of `embed(elements)`."""
        layer = self._embedding_layer
        if layer is None:
            whole = embedded if self.width is None else torch.cat([embedded, elements[..., self.width :]], dim=2)
            return self.logits(whole, mask)
        if self._direct:
            return direct.run_embedded(self._private(), self._takes_mask, elements, mask, layer, embedded)
        self.meet(elements, mask)
        return self._probed.run(self._private(), elements, mask, (), self._seed, (layer, embedded))[0]

    @property
    def _findings(self) -> Findings | None:
        return None if self._direct else self._probed.findings

    @property
    def _embedding_layer(self) -> str | None:
        return self._embedding or (None if self._findings is None else self._findings.embedding)

    @property
    def _seed(self) -> int:
        active = _running.get()
        return 0 if active is None else active[2]

    def _private(self) -> nn.Module:
        """A module that may be hooked: the twin of `running`, or else a new one in the module's own modes."""
        module = self.module
        return twin(module, evaluating=False) if module is self._module else module

    def _run(self, elements: Tensor, mask: Tensor, names: Collection[str]) -> Results:
        wanted = {*names, *self.awaited}
        own = wanted & self._own_layers if self._direct else set()
        logits: Tensor | None = None
        layers: dict[str, Tensor] = {}
        if self._direct and (own or not wanted):
            logits, layers = direct.run(self.module, self._takes_mask, elements, mask, own)
        if logits is None or wanted != own:
            self._intake.meet(elements, mask)
            module = self._private() if wanted else self.module
            logits, hooked = self._probed.run(module, elements, mask, wanted - own, self._seed)
            layers |= hooked
        for recorded, features in _recordings.get():
            if not features:
                features.update({name: layers[name] for name in recorded})
        return logits, layers

    @property
    def _own_layers(self) -> set[str]:
        return {FEATURES, *getattr(self._module, "layer_names", ())}

    def _layer_named(self, name: str) -> str:
        """The name under which a layer that the user named is read."""
        if name.startswith(OPERATION) or (self._direct and name in self._own_layers):
            return name
        layer, mark, call = name.partition("#")
        return self._own_name(layer) + mark + call

    def _own_name(self, name: str) -> str:
        """A submodule's name in a twin, where wrappers are gone and a module with two names has its first."""
        stand_in = twin(self._module, evaluating=False)
        known = dict(self._given.named_modules(remove_duplicate=False))
        layer = unwrapped(known[name]) if name in known else find_layer(stand_in, name)
        if isinstance(layer, torch.jit.ScriptModule):
            raise FocuskitError(f"{name} is scripted, so it cannot be read by name; leave the layer out")
        return next(own for own, part in stand_in.named_modules() if part._parameters is layer._parameters)


class _CoreForm(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.module = network, network.module
        self.training = getattr(self.module, "training", False)

    def forward(self, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.network.logits(elements, full_mask(elements, mask))
