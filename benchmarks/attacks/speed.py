"""The query attack against one query at a time on the model's plain twin, in one run.

    python -m benchmarks.attacks.speed DGCNN_CHECKPOINT --clouds 100

Both sides start from the same order and directions. The time to find them is charged to the fast
side only.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import torch
import typer
from torch import Tensor, nn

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
            if (value := float(margin(module(trial[None])[0], label))) < best - 1e-4:
                cloud, best = trial, value
                break
        if best < 0:
            return True, queries
    return False, queries


def compare(model: Model, batch: Samples, most: int) -> Iterator[dict]:
    """The figures so far, after each cloud of the slow side."""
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
    figures = {"kind": "speed", "model": model.card.architecture, "most": most, "fast": fast}
    figures |= {"fast_seconds": clock() - start, "slow_seconds": 0.0, "slow": []}
    figures["hardware"] = torch.cuda.get_device_name(points.device) if points.is_cuda else "CPU"
    for row in zip(points, labels, order.tolist(), moves, strict=True):
        start = clock()
        figures["slow"].append(one_at_a_time(twin, *row, most))
        figures["slow_seconds"] += clock() - start
        yield figures


def summary(figures: dict) -> dict:
    """The ratio is of times per counted query, so it holds for a slow side that was cut short."""
    pairs = list(zip(figures["fast"], figures["slow"], strict=False))
    fast, slow = (1000 * figures[f"{side}_seconds"] / sum(n for _, n in figures[side]) for side in ("fast", "slow"))
    return {
        "clouds": len(pairs),
        "same_outcome": sum(a[0] == b[0] for a, b in pairs),
        "same_queries": sum(a[1] == b[1] for a, b in pairs),
        "fast_ms": fast,
        "slow_ms": slow,
        "ratio": slow / fast,
    }


def main(model: str, clouds: int = 100, max_queries: int = 200, out: Path | None = None, device: str = "auto") -> None:
    """`out` is a `.jsonl` file in the folder that the tables are rendered from."""
    opened = open_model(model, device)
    batch = find_data("modelnet40")[0].split("test").sample(clouds, 0).to(opened.network.device)
    *_, figures = compare(opened, batch, max_queries)
    if out:
        out.write_text(json.dumps(figures) + "\n")
    print(json.dumps(summary(figures)))


if __name__ == "__main__":
    typer.run(main)
