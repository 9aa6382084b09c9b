"""Forward passes of each model against its plain formulation, interleaved in one run.

python -m benchmarks.speed.models [--points 1024] [--batch 8] [--rounds 7] [--device cpu] [--trial] [NAME ...]

The table is stored as models-cpu or models-cuda; see `publish`. A trial, or a run of some models, is only printed.
"""

import argparse
import statistics
from functools import partial

import torch

from benchmarks.speed.publish import publish
from benchmarks.speed.timing import interleaved, ratio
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
    """Give the model in eval mode with norm statistics of these points, as a trained model has."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.momentum = 1.0
    model(points)
    return model.eval()


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[])
    for option, default in {"--points": 1024, "--batch": 8, "--rounds": 7, "--device": "cpu"}.items():
        parser.add_argument(option, type=type(default), default=default)
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    points = torch.nn.functional.normalize(torch.randn(arguments.batch, arguments.points, 3), dim=2)
    points = (points * (0.3 + 0.7 * torch.rand(arguments.batch, 1, 3))).to(arguments.device)
    rows, seconds = [], {}
    for name in arguments.names or TWINS:
        fast, plain = (build().to(arguments.device) for build in TWINS[name])
        plain.eval().load_state_dict(settled(fast, points).state_dict())
        calls = {
            "plain": partial(plain, points),
            "ours": partial(fast, points),
            "plain, one cloud": partial(plain, points[:1]),
            "ours, one cloud": partial(fast, points[:1]),
        }
        times = seconds[name] = interleaved(calls, arguments.rounds, arguments.device)
        each = [1e3 * statistics.median(times[side]) / len(points) for side in ("ours", "plain")]
        alone = ratio(times["plain, one cloud"], times["ours, one cloud"])
        rows.append([name, *each, ratio(times["plain"], times["ours"]), alone])
    columns = {"model": "", "ours, ms a cloud": ".1f", "plain": ".1f", "plain / ours": "", "for one cloud": ""}
    note = (
        f"A batch is {arguments.batch} clouds of {arguments.points:,} points, and ratios are the median and range of "
        f"{arguments.rounds} rounds."
    )
    trial = arguments.trial or bool(arguments.names)
    publish(f"models-{points.device.type}", columns, rows, note, device=points.device, trial=trial, seconds=seconds)


if __name__ == "__main__":
    main()
