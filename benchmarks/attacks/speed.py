"""The query attack against one query at a time on the model's plain twin, in one run.

    python -m benchmarks.attacks.speed dgcnn --clouds 100

Both sides start from the same order and directions. The time to find them is charged to the fast
side only.
"""

import time

import torch
import typer
from torch import Tensor, nn

from benchmarks.tables import RESULTS, load, store
from focuskit.data.samples import Samples
from focuskit.loading import find_data, open_model
from focuskit.modality import Model
from focuskit_pointcloud.attacks import ShapeInvariantQuery, Task
from focuskit_pointcloud.attacks.task import margin
from focuskit_pointcloud.defenses import defend
from focuskit_pointcloud.models.reference.dgcnn import PlainDGCNN
from focuskit_pointcloud.models.reference.gdanet import PlainGDANet
from focuskit_pointcloud.models.reference.pointnet import PlainPointNet

TWINS = {"dgcnn": PlainDGCNN, "gdanet": PlainGDANet, "pointnet": PlainPointNet}


@torch.no_grad()
def one_at_a_time(
    module: nn.Module, cloud: Tensor, label: Tensor, order: list[int], moves: Tensor, most: int
) -> tuple[bool, int]:
    """Success and queries, as the Refocusing paper's code counts them."""
    best, queries = torch.inf, 1
    if margin(module(cloud[None])[0], label) < 0:
        return True, queries
    for point in order:
        for sign in (1, -1):
            if queries == most:
                return False, queries
            trial, queries = cloud.clone(), queries + 1
            trial[point] += sign * moves[point]
            value = float(margin(module(trial[None])[0], label))
            if value < best - 1e-4:
                cloud, best = trial, value
                break
        if best < 0:
            return True, queries
    return False, queries


def compare(model: Model, batch: Samples, most: int) -> dict:
    """Return each side's time for a query, and how often the two sides agree."""
    torch.backends.cudnn.allow_tf32 = False
    victim, twin = defend(model), TWINS[model.card.architecture](len(model.card.classes), **model.card.arguments)
    twin.to(model.network.device).eval().load_state_dict(model.network.module.state_dict())
    attack, points, labels = ShapeInvariantQuery(max_queries=most), batch.elements, batch.labels
    order, moves = attack.plan(Task(points, labels, None, victim, victim))
    ShapeInvariantQuery(max_queries=3)(victim, points[:2], labels[:2])
    one_at_a_time(twin, points[0], labels[0], [0], moves[0], 3)

    clock = time.perf_counter if points.is_cuda else time.process_time  # other programs may share a CPU
    start = clock()
    outcome = attack(victim, points, labels)
    fast = list(zip(outcome.success.tolist(), outcome.queries.tolist(), strict=True))
    middle = clock()
    slow = [one_at_a_time(twin, *row, most) for row in zip(points, labels, order.tolist(), moves, strict=True)]
    slow_ms = 1000 * (clock() - middle) / sum(queries for _, queries in slow)
    fast_ms = 1000 * (middle - start) / sum(queries for _, queries in fast)
    return {
        "max_queries": most,
        "clouds": len(slow),
        "same_outcome": sum(ours[0] == plain[0] for ours, plain in zip(fast, slow, strict=True)),
        "same_queries": sum(ours[1] == plain[1] for ours, plain in zip(fast, slow, strict=True)),
        "fast_ms": round(fast_ms, 3),
        "slow_ms": round(slow_ms, 3),
        "ratio": round(slow_ms / fast_ms, 3),
    }


def main(model: str, clouds: int = 100, max_queries: int = 200, device: str = "auto") -> None:
    opened = open_model(model, device)
    place = opened.network.device
    figures = compare(opened, find_data("modelnet40")[0].split("test").sample(clouds, 0).to(place), max_queries)
    hardware = torch.cuda.get_device_name(place) if place.type == "cuda" else "CPU"
    path = RESULTS / "attacks" / "speed.json"
    store(path, load(path) | {hardware: figures})
    print(figures)


if __name__ == "__main__":
    typer.run(main)
