"""A module that focuskit did not write, with what has been found out about it so far."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from focuskit.network.arguments import Call, Tensors
from focuskit.network.direct import Results, in_order
from focuskit.network.hooks import Taps
from focuskit.network.probe.findings import Findings, Hints, examine
from focuskit.network.probe.layers import find_layers, read_layer
from focuskit.network.rows import Rows
from focuskit.support.errors import FocuskitError

_probing = threading.RLock()


class Probed:
    """Probes the module on its first input, and each layer when that is first asked for."""

    def __init__(self, module: nn.Module, hints: Hints, feature_channels: str | None) -> None:
        self.module, self.hints, self.feature_channels = module, hints, feature_channels
        self.findings: Findings | None = None
        self._offered: tuple[list[str], str | None] | None = None
        self._rows: dict[str, Rows] = {}

    @property
    def known(self) -> Findings:
        """The findings, which exist after the first input."""
        if self.findings is None:
            raise FocuskitError("the model has not seen an input yet; call it or calibrate first")
        return self.findings

    def meet(self, inputs: Sequence[tuple[Call, Tensors]], valid: Tensor | None, axis: int | None = None) -> Findings:
        """The findings, from the best of these readings of the first input if there are none yet.

        A reading on which the module takes batches is best, then one with an answer for each sample.
        """
        if self.findings is not None:
            return self.findings
        hints = self.hints if self.hints.axis is not None else replace(self.hints, axis=axis)
        with _probing:
            found, faults = [], []
            for call, tensors in inputs if self.findings is None else ():
                try:
                    found.append(examine(self.module, call, tensors, valid, hints))
                except FocuskitError as error:
                    faults.append(error)
                if found and _rank(found[-1]) == 0:
                    break
            if self.findings is None and not found:
                raise faults[0]
            self.findings = self.findings or min(found, key=_rank)
            return self.findings

    def offered(self, device: torch.device) -> tuple[list[str], str | None]:
        """A few layers that can be read, from shallow to deep, and the default among them."""
        if self._offered is None:
            with _probing, torch.inference_mode(False), torch.no_grad():
                if self._offered is None:
                    answer = self.known.answer
                    width = None if answer.rows is None else answer.width
                    rows, default = find_layers(self.known.trial(self.module, device), width)
                    self._rows = rows | self._rows
                    self._offered = list(rows), default
        return self._offered

    def rows(self, name: str, device: torch.device) -> Rows:
        """How the layer of this name is read."""
        if name not in self._rows:
            with _probing, torch.inference_mode(False), torch.no_grad():
                if name not in self._rows:
                    self._rows[name] = read_layer(self.known.trial(self.module, device), name, self.feature_channels)
        return self._rows[name]

    def run(
        self,
        module: nn.Module,
        elements: Tensor,
        mask: Tensor,
        layers: Collection[str],
        seed: int,
        embedded: tuple[str, Tensor] | None = None,
    ) -> Results:
        """The logits and these layers' features. `embedded` is a layer's name and the output to put in its place."""
        runner, rows = self.known.runner, {name: self.rows(name, mask.device) for name in layers}
        sites = {site for each in rows.values() for site in each.sites}
        if any(each.centres is not None and each.batch_axis is None for each in rows.values()):
            runner = replace(runner, batched=False)  # sampled rows that lie end to end do not say whose they are
        training = getattr(module, "training", False)  # a frozen script has no mode
        groups, parts = runner.groups(elements, mask, training), []
        for group in groups:
            chosen = slice(None) if len(groups) == 1 else group
            replaced = embedded and (embedded[0], embedded[1][chosen])
            drawn = seed if runner.random and not training else None
            run = runner.run(module, elements[chosen], mask[chosen], Taps(sites), drawn, replaced)
            features = {name: each.read(run)[: len(group)] for name, each in rows.items()}
            parts.append((self.known.answer.logits(run, runner.form)[: len(group)], features))
        return in_order(parts, groups)


def _rank(findings: Findings) -> int:
    if findings.runner.batched and not findings.runner.mingles:
        return 0
    return 2 if findings.answer.output.per_element else 1
