"""Passes of a module that focuskit did not write, on elements in the core's form."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from focuskit.network.arguments import Call
from focuskit.network.forms.base import Form, Joined
from focuskit.network.hooks import Site, Taps, rewriting, tensors_in
from focuskit.support.errors import FocuskitError

OUTPUT = Site("")
_generators = threading.RLock()


class ModelFailed(FocuskitError):
    """The user's own code raised an error."""


@dataclass(frozen=True)
class Pass:
    """One call of the module.

    Attributes:
        elements: `(B, N, ...)`, as they went in with their `mask`.
        returned: all that the module gave.
        seen: the tensors at the tapped sites, and the answer under `OUTPUT`.
    """

    elements: Tensor
    mask: Tensor
    joined: Joined
    returned: Any
    seen: dict[Site, Tensor]


@dataclass(frozen=True)
class Runner:
    """How to call one module.

    Attributes:
        key: of the answer among several tensors that it gives. Without one, it is the first.
        batched: it takes several samples at once.
        mingles: a sample's answer would depend on its batch mates.
        random: it draws random numbers in eval mode.
        twice: it fails on a batch of one, so a lone sample is given twice.
    """

    call: Call
    form: Form
    key: str | None = None
    batched: bool = True
    mingles: bool = False
    random: bool = False
    twice: bool = False

    def groups(self, elements: Tensor, mask: Tensor, training: bool = False) -> list[Tensor]:
        """The numbers of the samples in each call."""
        numbers = torch.arange(len(mask), device=mask.device)
        if not self.batched or (not training and (self.mingles or self.random)):
            return list(numbers[:, None])
        keys = self.form.groups(elements, mask)
        return [numbers] if keys is None else [numbers[keys == key] for key in keys.unique()]

    def run(
        self,
        module: nn.Module,
        elements: Tensor,
        mask: Tensor,
        taps: Taps,
        seed: int | None = None,
        embedded: tuple[str, Tensor] | None = None,
    ) -> Pass:
        """One call on the samples of one group.

        Args:
            seed: of the random numbers that the module draws.
            embedded: the name of the layer that embeds ids, and values `(B, N, C)` to put in place of its output.
        """
        copies = 2 if self.twice and len(mask) == 1 else 1
        if copies > 1:
            elements, mask = torch.cat([elements] * copies), torch.cat([mask] * copies)
        joined = self.form.join(elements, mask)
        with ExitStack() as stack:
            if seed is not None:
                stack.enter_context(drawing_from(seed, mask.device))
            if embedded is not None:
                rows = joined.to_rows(torch.cat([embedded[1]] * copies))
                rows = rows.transpose(0, 1) if getattr(self.form, "batch_axis", 0) == 1 else rows
                stack.enter_context(rewriting(module.get_submodule(embedded[0]), lambda own: rows.reshape(own.shape)))
            with taps.on(module):
                returned = self._called(module, joined)
        return Pass(elements, mask, joined, returned, taps.seen | {OUTPUT: self._answer(returned)})

    def _called(self, module: nn.Module, joined: Joined) -> Any:
        try:
            return self.call(module, joined.tensors)
        except (MemoryError, torch.OutOfMemoryError):
            raise
        except FocuskitError as error:
            raise ModelFailed(str(error)) from error
        except Exception as error:  # the user's own code
            shapes = ", ".join(f"{name} {tuple(tensor.shape)}" for name, tensor in joined.tensors.items())
            cause = [line for line in str(error).splitlines() if line.strip()] or [""]
            said = cause[-1] if isinstance(module, torch.jit.ScriptModule) else cause[0]
            raise ModelFailed(f"the model fails on {shapes}: {type(error).__name__}: {said[:200]}") from error

    def _answer(self, returned: object) -> Tensor:
        tensors = tensors_in(returned)
        if self.key is not None:
            if self.key not in tensors:
                raise FocuskitError(f"the model's output has no entry {self.key!r}, only {', '.join(tensors)}")
            return tensors[self.key]
        real = [tensor for tensor in tensors.values() if tensor.is_floating_point()]
        if not real:
            given = "whole numbers" if tensors else type(returned).__name__
            raise FocuskitError(f"the model has to give logits or probabilities, but gives {given}")
        return tensors.get("logits", real[0])


@contextmanager
def drawing_from(seed: int, device: torch.device) -> Iterator[None]:
    """For the block, torch, NumPy and Python draw from this seed, and afterwards go on where they were.

    These generators belong to the whole process, so one thread at a time gets in.
    """
    with _generators, torch.random.fork_rng([device] if device.type == "cuda" else []):
        states = np.random.get_state(), random.getstate()
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        np.random.seed(seed % 2**32)
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(states[0])
            random.setstate(states[1])
