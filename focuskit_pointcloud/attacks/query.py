"""The query-based Shape-Invariant attack, as the Refocusing paper runs it."""

from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from focuskit_pointcloud.attacks.base import Attack, Count, Crafted, Size
from focuskit_pointcloud.attacks.task import Task, margin
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.ops.dense import normals, tangent

_ROUNDING = 1e-4  # logits differ by less than this from one batch size to another
_GPU_PROBES = 128
_WINDOW = 128


class ShapeInvariantQuery(Attack):
    """Visits the points from the most sensitive down and keeps each move that lowers the margin.

    One gradient of the surrogate gives the order, and a direction in each point's tangent plane.
    A point is probed `epsilon` along it and, if that is no gain, against it.

    Attributes:
        max_queries: for each cloud; by default, as many as one visit of all points takes.
        ties: keep a move that changes nothing, which gets past a victim that hides its scores.
        repeats: queries that are averaged for each probe of a random victim.
        probes: sent to the victim at once; by default one a cloud on the CPU, and 128 on a GPU.
            Room left over goes to each cloud's next probes, on the guess that the earlier ones
            fail. Wrong guesses are thrown away uncounted, so the outcome is that of one at a time.
    """

    name = "shape-invariant-query"
    norm = "point"
    can_target = False

    epsilon: Size = 0.32
    max_queries: Count | None = None
    ties: bool = False
    repeats: Count = 1
    probes: Count | None = None

    def adapted(self, victim: Defense) -> Self:
        repeats = max(self.repeats, 4) if victim.random and not victim.hides_scores else self.repeats
        return self.model_copy(update={"ties": self.ties or victim.hides_scores, "repeats": repeats})

    def plan(self, task: Task) -> tuple[Tensor, Tensor]:
        """The order `(B, N)` in which points are visited, and each point's first move `(B, N, 3)`."""
        slope = tangent(-task.slope(task.points, soft=False), normals(task.points))
        order = slope.norm(dim=2).argsort(dim=1, descending=True, stable=True)
        return order, self.epsilon * functional.normalize(slope, dim=2, eps=1e-16)

    def craft(self, task: Task) -> Crafted:
        order, moves = self.plan(task)
        clouds, size, device = *order.shape, order.device
        room = self.probes or (1 if order.is_cpu else _GPU_PROBES)
        most = (self.max_queries or (1 + 2 * size) * self.repeats) // self.repeats
        everyone, ahead = torch.arange(clouds, device=device), torch.arange(min(room, _WINDOW), device=device)
        offsets = torch.zeros_like(task.points)
        _, prediction = self._ask(task, task.points, everyone)
        # As in the paper's code, the first probe is kept whatever it gives.
        best = torch.full((clouds,), torch.inf, device=device)
        # Probe 2i moves the i-th point of the order forwards, and probe 2i + 1 backwards.
        upcoming, failures, asked = torch.zeros_like(everyone), torch.zeros_like(everyone), torch.ones_like(everyone)
        while True:
            left = (2 * size - upcoming).minimum(most - asked).clamp(min=0) * (prediction == task.labels)
            share = (room // (left > 0).sum().clamp(min=1)).clamp(1, len(ahead))
            width = left.minimum(share).minimum(4 + failures // 2)
            owner, slot = (ahead < width[:, None]).nonzero(as_tuple=True)
            if not len(owner):
                return Crafted(offsets, queries=asked * self.repeats, prediction=prediction)
            point, move = _probe(order, moves, owner, upcoming[owner] + slot)
            candidates = task.points[owner] + offsets[owner]
            candidates[torch.arange(len(owner), device=device), point] += move
            margins = torch.full((clouds, len(ahead)), torch.nan, device=device)
            answers = torch.zeros_like(margins, dtype=torch.long)
            margins[owner, slot], answers[owner, slot] = self._ask(task, candidates, owner)

            gains = margins < best[:, None] + (_ROUNDING if self.ties else -_ROUNDING)
            kept, first = gains.any(dim=1), gains.byte().argmax(dim=1)
            point, move = _probe(order, moves, everyone, (upcoming + first).clamp(max=2 * size - 1))
            offsets[everyone, point] += move * kept[:, None]
            best = torch.where(kept, margins[everyone, first], best)
            prediction = torch.where(kept, answers[everyone, first], prediction)
            asked += torch.where(kept, first + 1, width)
            upcoming = torch.where(kept, (upcoming + first) // 2 * 2 + 2, upcoming + width)
            failures = (failures + width) * ~kept

    @torch.no_grad()
    def _ask(self, task: Task, candidates: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
        logits = torch.stack([task.victim(candidates) for _ in range(self.repeats)]).float().mean(dim=0)
        return margin(logits, task.labels[owner]), logits.argmax(dim=1)


def _probe(order: Tensor, moves: Tensor, owner: Tensor, number: Tensor) -> tuple[Tensor, Tensor]:
    point = order[owner, number // 2]
    return point, moves[owner, point] * (1 - 2 * (number % 2))[:, None]
