"""DGCNN against the plain edge-tensor formulation, in one run.

python -m benchmarks.speed.dgcnn [--batch 16] [--points 1024] [--device cuda] [--trial]

The table is stored as dgcnn-cpu or dgcnn-cuda; see `publish`. A trial is only printed.
"""

import argparse
import importlib.util
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor

import torch

from benchmarks.speed.publish import publish
from benchmarks.speed.timing import interleaved, peak_megabytes, ratio
from focuskit import Refocuser
from focuskit.loading import pick_device
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.models import DGCNN
from focuskit_pointcloud.models.reference.dgcnn import PlainDGCNN
from focuskit_pointcloud.ops import linear


def clouds(arguments):
    shapes = Demo().split("train").elements[: arguments.batch].repeat(1, 1 + arguments.points // 1024, 1)
    return (shapes + 0.005 * torch.randn_like(shapes))[:, : arguments.points].to(arguments.device)


def training_step(architecture, x):
    model, labels = architecture().to(x.device), torch.arange(len(x), device=x.device) % 40
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def step():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    return step


def training_memory(architecture, arguments):
    """Runs in a process of its own, where no memory freed earlier can be used again."""
    x = clouds(arguments)
    training_step(architecture, x[:2, :64])()
    return peak_megabytes(training_step(architecture, x), arguments.device)


def matmul_limit(x):
    """As many multiply-adds as the factorised network needs, in matmuls of the best shape."""
    batch, points, _ = x.shape
    widths = (3, 64), (64, 64), (64, 128), (128, 256)
    needed = sum(inputs * (2 * outputs + points) for inputs, outputs in widths) + 512 * 1024
    rows, weight = x.new_empty(4 * points, 512).normal_(), x.new_empty(needed // 512 // 16 * 16, 512).normal_()
    rows = rows if x.is_cpu else rows.repeat(max(1, batch // 4), 1)

    def run():
        for _ in range(max(1, batch * points // len(rows))):
            linear(rows, weight)  # not kept, or page faults would raise the limit

    return run


def geometric(x):
    """The same edge layers and embedding on PyTorch Geometric's EdgeConv, with torch's top-k."""
    from torch_geometric.nn import MLP, EdgeConv

    def block(*widths):
        return MLP(list(widths), act="leaky_relu", plain_last=False, bias=False).to(x.device).eval()

    layers = [EdgeConv(block(2 * a, b)) for a, b in ((3, 64), (64, 64), (64, 128), (128, 256))]
    embed, rows = block(512, 1024), torch.arange(x.shape[0] * x.shape[1], device=x.device).view(*x.shape[:2], 1)

    def forward():
        stages = [x]
        for layer in layers:
            nearest = torch.cdist(stages[-1], stages[-1]).topk(20, largest=False).indices + rows[:, :1]
            edges = torch.stack([nearest.flatten(), rows.expand_as(nearest).flatten()])
            stages.append(layer(stages[-1].flatten(0, 1), edges).unflatten(0, x.shape[:2]))
        return embed(torch.cat(stages[1:], dim=2).flatten(0, 1)).unflatten(0, x.shape[:2]).amax(dim=1)

    return forward


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--batch", 16), ("--points", 1024), ("--rounds", 5), ("--device", "auto")):
        parser.add_argument(name, type=type(default), default=default)
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    device = arguments.device = pick_device(arguments.device)
    torch.manual_seed(0)
    x, fused, plain = clouds(arguments), DGCNN().to(device).eval(), PlainDGCNN().to(device).eval()
    plain.load_state_dict(fused.state_dict())
    refocuser = Refocuser(fused, policy="adaptive")
    calls = {
        "plain": lambda: plain(x),
        "fused": lambda: fused(x),
        "plain, one cloud": lambda: plain(x[:1]),
        "fused, one cloud": lambda: fused(x[:1]),
        "refocused": lambda: refocuser(x),
    } | ({"geometric": geometric(x)} if importlib.util.find_spec("torch_geometric") else {})
    with torch.no_grad():
        times = interleaved(calls, arguments.rounds, device)
        close = interleaved({"fused": calls["fused"], "limit": matmul_limit(x)}, 10 * arguments.rounds, device)
    steps = {"plain step": training_step(PlainDGCNN, x), "fused step": training_step(DGCNN, x)}
    times |= interleaved(steps, arguments.rounds, device)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        memory = list(pool.map(training_memory, (PlainDGCNN, DGCNN), [arguments] * 2))

    rows = []
    for what, against, ours, theirs in (
        ("forward", "plain", "fused", "plain"),
        ("forward, batch of one", "plain", "fused, one cloud", "plain, one cloud"),
        ("forward", "PyTorch Geometric", "fused", "geometric"),
        ("refocused, both passes", "one plain pass", "refocused", "plain"),
        ("training step", "plain", "fused step", "plain step"),
    ):
        if theirs in times:
            each = [1e3 * statistics.median(times[name]) / (1 if "one" in name else len(x)) for name in (ours, theirs)]
            rows.append([what, against, *each, ratio(times[theirs], times[ours])])
    columns = {"what": "", "against": "", "ours, ms a cloud": ".2f", "theirs": ".2f", "theirs / ours": ""}
    note = (
        f"A batch is {len(x)} clouds of {x.shape[1]:,} points, and ratios are the median and range of "
        f"{arguments.rounds} rounds. The forward pass takes {ratio(*close.values())} the matmul limit. "
        f"Peak training memory is {memory[1]:.0f} MB against {memory[0]:.0f} MB."
    )
    measured = {"seconds": times, "seconds_beside_limit": close}
    publish(f"dgcnn-{device.type}", columns, rows, note, device=device, trial=arguments.trial, **measured)


if __name__ == "__main__":
    main()
