"""Forward passes of each model against its plain formulation, interleaved in one run.

python -m benchmarks.speed.models [--points 1024] [--batch 8] [--rounds 7] [--device cpu] [NAME ...]
"""

import argparse
import statistics
import time

import torch

from focuskit_pointcloud.models.gdanet import GDANet
from focuskit_pointcloud.models.pointcnn import PointCNN
from focuskit_pointcloud.models.pointnet import PointNet, PointNetTNet
from focuskit_pointcloud.models.reference.gdanet import PlainGDANet
from focuskit_pointcloud.models.reference.pointcnn import PlainPointCNN
from focuskit_pointcloud.models.reference.pointnet import PlainPointNet, PlainPointNetTNet
from focuskit_pointcloud.models.reference.rpc import PlainRPC
from focuskit_pointcloud.models.rpc import RPC

TWINS = {
    "gdanet": (GDANet, PlainGDANet),
    "rpc": (RPC, PlainRPC),
    "pointnet": (PointNet, PlainPointNet),
    "pointnet-tnet": (PointNetTNet, PlainPointNetTNet),
    "pointcnn": (PointCNN, PlainPointCNN),
}


def settled(model, points):
    """The model in eval mode with norm statistics of these points, so that features have a trained model's scale."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.momentum = 1.0
    model(points)
    return model.eval()


def milliseconds(model, points, clock):
    start = clock()
    model(points).sum().item()
    return 1e3 * (clock() - start) / len(points)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TWINS))
    for option, default in {"--points": 1024, "--batch": 8, "--rounds": 7, "--device": "cpu"}.items():
        parser.add_argument(option, type=type(default), default=default)
    arguments = parser.parse_args()
    clock = time.process_time if arguments.device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    torch.manual_seed(0)
    points = torch.nn.functional.normalize(torch.randn(arguments.batch, arguments.points, 3), dim=2)
    points = (points * (0.3 + 0.7 * torch.rand(arguments.batch, 1, 3))).to(arguments.device)
    print(f"{arguments.batch} x {arguments.points} points, {arguments.device}, {torch.get_num_threads()} threads\n")
    print("| model | plain, ms a cloud | focuskit, ms a cloud | ratio, median (range) |\n|---|---|---|---|")
    for name in arguments.names:
        fast, plain = (build().to(arguments.device) for build in TWINS[name])
        plain.eval().load_state_dict(settled(fast, points).state_dict())
        rounds = [[milliseconds(model, points, clock) for model in (plain, fast)] for _ in range(arguments.rounds + 1)]
        slow, quick = zip(*rounds[1:], strict=True)
        ratios = [a / b for a, b in rounds[1:]]
        print(
            f"| {name} | {statistics.median(slow):.1f} | {statistics.median(quick):.1f} "
            f"| {statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f}) |"
        )


if __name__ == "__main__":
    main()
