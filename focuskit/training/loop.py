"""The training loop."""

import copy
import math
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional

from focuskit.data.batch import checked
from focuskit.data.samples import Samples
from focuskit.modality.recipe import Recipe, hold_out, part_of, rate_share
from focuskit.network import Network
from focuskit.refocus.refocuser import Refocuser
from focuskit.refocus.steps import STEPS, TrainingBatch, TrainingStep
from focuskit.support import distributed, registry
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track
from focuskit.support.seeding import seeded
from focuskit.training.state import load_state, save_state


class Epoch(BaseModel):
    """Losses after an epoch. Validation is under the refocuser's policy."""

    number: int
    loss: float
    validation_loss: float
    validation_accuracy: float

    @classmethod
    def of(cls, number: int, loss: float, validation: tuple[float, float]) -> Self:
        """An epoch with this training loss, and this validation loss and accuracy."""
        return cls(number=number, loss=loss, validation_loss=validation[0], validation_accuracy=validation[1])


class _Voters(nn.Module):
    """A network's training pass as a module, which is what torch shares among processes."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.module = network, network.module

    def forward(self, elements: Tensor, mask: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=elements.is_cuda):
            return self.network.member_logits(elements, mask)


def build_steps(recipe: Recipe, known: Mapping[str, Callable[..., TrainingStep]] | None) -> list[TrainingStep]:
    """The recipe's steps as objects. `known` holds those that it names beyond the core's."""
    parts, known = map(part_of, recipe.steps), {**STEPS, **(known or {})}
    return [registry.build("training step", part, known) if isinstance(part, str) else part for part in parts]


def training_reader(refocuser: Refocuser, recipe: Recipe) -> Refocuser:
    """What the steps read influence with."""
    return Refocuser(refocuser.network, influence=part_of(recipe.training_influence or "") or refocuser.provider)


def train(
    refocuser: Refocuser,
    samples: Samples,
    recipe: Recipe,
    *,
    steps: Mapping[str, Callable[..., TrainingStep]] | None = None,
    state_file: Path | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> list[Epoch]:
    """Train the refocuser's module, and leave it in eval mode with the weights of the epoch that the recipe keeps.

    Under torchrun each process takes its share of every batch, and all end with the same weights.

    Args:
        steps: the training steps by name, for those in the recipe that the core does not have.
        state_file: written after each epoch. If it exists, the run goes on from it and ends with
            the weights it would have had without the break.
    """
    module, device = refocuser.network.module, refocuser.network.device
    chain = build_steps(recipe, steps)
    elements, mask = checked(samples.elements, samples.mask)
    training, validation = hold_out(Samples(elements, samples.labels, mask).to(device), recipe)
    classes = refocuser.classify(training.elements[:1], training.valid[:1]).shape[1]
    if not 0 <= samples.labels.min() <= samples.labels.max() < classes:
        raise FocuskitError(f"the labels must lie in 0..{classes - 1}, the model's classes")
    trainee = training_reader(refocuser, recipe)
    optimizer = _optimizer(module, recipe, device)
    identity = {
        **recipe.model_dump(),
        "architecture": type(module).__name__,
        "sample count": len(samples),
        "label checksum": zlib.crc32(samples.labels.cpu().numpy().tobytes()),
    }
    history: list[Epoch] = []
    best = module.state_dict()
    if state_file is not None and state_file.exists():
        state = load_state(state_file, identity)
        module.load_state_dict(state["module"])
        optimizer.load_state_dict(state["optimizer"])
        history, best = [Epoch(**epoch) for epoch in state["history"]], state["best"]
    voters = distributed.averaging_gradients(_Voters(refocuser.network))

    for number in range(len(history), recipe.epochs):
        with seeded(device, recipe.seed, number):
            loss = _run_epoch(trainee, voters, training, recipe, chain, optimizer, classes, number)
            logits = validation_logits(refocuser, validation)
        epoch = Epoch.of(number + 1, loss, scored(logits, validation.labels, recipe))
        history.append(epoch)
        if epoch is best_epoch(history, recipe):
            best = copy.deepcopy(module.state_dict())
        if state_file is not None and distributed.is_first():
            state = {"module": module.state_dict(), "optimizer": optimizer.state_dict(), "best": best}
            save_state(state_file, identity, {**state, "history": [past.model_dump() for past in history]})
        if on_epoch is not None:
            on_epoch(epoch)
    module.load_state_dict(best)
    module.eval()
    return history


def best_epoch(history: list[Epoch], recipe: Recipe) -> Epoch:
    """The epoch whose weights are kept."""
    return history[-1] if recipe.keep == "last" else min(history, key=lambda epoch: epoch.validation_loss)


def _run_epoch(
    refocuser: Refocuser,
    voters: nn.Module,
    training: Samples,
    recipe: Recipe,
    chain: list[TrainingStep],
    optimizer: torch.optim.Optimizer,
    classes: int,
    number: int,
) -> float:
    network = refocuser.network
    network.module.train()
    # Batches of nearly equal size: no sample is left out, and none is left alone in the last one.
    parts = torch.randperm(len(training)).to(network.device).tensor_split(math.ceil(len(training) / recipe.batch_size))
    rank, processes = distributed.place()
    if processes > 1:
        torch.manual_seed(torch.initial_seed() + rank)  # the order is shared; what is drawn after it is not
    total = torch.zeros((), device=network.device)
    for at, part in enumerate(track(parts, f"epoch {number + 1}/{recipe.epochs}")):
        done = (number + (at + 0.5) / len(parts)) / recipe.epochs
        for group in optimizer.param_groups:
            group["lr"] = recipe.learning_rate * rate_share(done, recipe.warmup)
        own = part[rank::processes]  # may be none: the process then takes part with a weight of 0
        chosen = training[own if len(own) else part[:1]]
        batch = TrainingBatch(chosen.elements, chosen.valid, functional.one_hot(chosen.labels, classes).float(), done)
        for step in chain:
            batch = step(batch, refocuser)
        logits = voters(batch.elements, batch.mask)
        loss = _loss(logits.flatten(0, 1), batch.targets.repeat_interleave(logits.shape[1], dim=0), recipe)
        optimizer.zero_grad()
        (loss * (processes * len(own) / len(part))).backward()  # so that the processes' mean is the whole batch's
        optimizer.step()
        total += loss.detach() * len(own)
    distributed.add_up([total])
    distributed.add_up((buffer for buffer in network.module.buffers() if buffer.is_floating_point()), 1 / processes)
    if not total.isfinite():
        raise FocuskitError(f"the loss became NaN in epoch {number + 1}; lower the learning rate")
    return float(total) / len(training)


def validation_logits(refocuser: Refocuser, samples: Samples) -> Tensor:
    """The logits `(M, classes)` under the refocuser's policy, on the CPU."""
    batches = (batch.to(refocuser.network.device) for batch in samples.batches(256))
    return torch.cat([refocuser.answer(*checked(batch.elements, batch.mask)).logits.cpu() for batch in batches])


def scored(logits: Tensor, labels: Tensor, recipe: Recipe) -> tuple[float, float]:
    """The loss and the accuracy of these logits."""
    labels = labels.to(logits.device)
    return float(_loss(logits, labels, recipe)), float((logits.argmax(dim=1) == labels).double().mean())


def _loss(logits: Tensor, targets: Tensor, recipe: Recipe) -> Tensor:
    classes = logits.shape[1]  # torch spreads its smoothing over the true class too
    smoothing = min(1.0, recipe.smoothing * classes / max(classes - 1, 1))
    return functional.cross_entropy(logits.float(), targets, label_smoothing=smoothing)


def _optimizer(module: torch.nn.Module, recipe: Recipe, device: torch.device) -> torch.optim.Optimizer:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(weights, recipe.learning_rate, momentum=0.9, weight_decay=recipe.weight_decay)
    groups: list[dict] = [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    fused = device.type in ("cpu", "cuda")
    return torch.optim.AdamW(groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=fused)
