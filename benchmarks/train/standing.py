"""Train the network that tells along which axis a cloud stands.

    python -m benchmarks.train.standing focuskit_pointcloud/io/standing.safetensors --data FOLDER

It sees ModelNet40's training clouds, whole and as a scanner would see them from one side or from above, and KITTI's
scans of the kinds in `FITTED`. The other kinds are left to judge it. The folder holds `modelnet40`, and the objects
that `benchmarks/accuracy/objects.py` describes. Prints how often it finds the axis of held-out clouds.
"""

from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch.nn import functional

from benchmarks.accuracy.objects import objects
from focuskit.loading import find_data
from focuskit.modality.recipe import Recipe, hold_out
from focuskit_pointcloud.attacks.learning import save_weights
from focuskit_pointcloud.augment.heading import about_y
from focuskit_pointcloud.io.convention import normalise, turn_up
from focuskit_pointcloud.io.standing import AXES, FEATURES, describe, standing_network

UP = AXES.index("y")
CELLS = 12
HIDDEN = 0.25  # the share of the features that each step of training goes without
FITTED = ("Car", "Pedestrian")
VIEWS = 1600  # of each kind


def whole(clouds):
    """Most are left as they are. The others are turned, thinned and noisy."""
    draw = torch.rand(())
    if draw < 0.1:  # as the vertices of a mesh or the centres of voxels, whose rows say nothing of the axis
        spacing = 0.01 + 0.06 * torch.rand(len(clouds), 1, 3)
        return torch.where(torch.rand(len(clouds), 1, 3) < 0.5, (clouds / spacing).round() * spacing, clouds)
    if draw < 0.65:
        return clouds
    return noisy(about_y(clouds[:, : int(torch.randint(200, 700, ()))], 7 * torch.rand(len(clouds))))


def scanned(clouds):
    """The points that are least hidden from a scanner, which looks from the side or, for a third, from above."""
    stretch = torch.empty(len(clouds), 1, 3).uniform_(-0.3, 0.3).exp()
    clouds = about_y(clouds * stretch, 7 * torch.rand(len(clouds)))
    from_above = torch.rand(len(clouds), 1) < 1 / 3
    pitch = torch.rand(len(clouds), 1) * 0.35 + 1.2 * from_above
    x, y, z = clouds.unbind(dim=2)
    depth, rise = z * pitch.cos() - y * pitch.sin(), z * pitch.sin() + y * pitch.cos()
    column, row = (((each + 1.5) / 3 * 2 * CELLS).long().clamp(0, 2 * CELLS - 1) for each in (x, rise))
    cell = column * 2 * CELLS + row
    front = torch.full((len(clouds), 4 * CELLS**2), 9.0).scatter_reduce(1, cell, depth, "amin")
    hidden = depth - front.gather(1, cell) + 0.08 * torch.rand_like(depth)
    beams = 0.03 + 0.12 * torch.rand(len(clouds), 1)
    onto_ring = ((rise / beams).round() * beams - rise) * (~from_above & (torch.rand(len(clouds), 1) < 0.4))
    clouds = clouds + onto_ring[..., None] * torch.stack([0 * pitch, pitch.cos(), pitch.sin()], dim=2)
    seen = hidden.argsort(dim=1)[:, :450].sort().values[:, : int(torch.randint(64, 450, ()))]
    return noisy(about_y(clouds.take_along_dim(seen[..., None], dim=1), 7 * torch.rand(len(clouds))))


def noisy(clouds):
    return clouds + 0.03 * torch.rand(len(clouds), 1, 1).square() * torch.randn_like(clouds)


def varied(cloud):
    """A real y-up scan `(N, 3)`, tilted and stretched. Half are so noisy that only their shape tells the axis."""
    cloud = cloud[torch.randperm(len(cloud))[: max(48, int(len(cloud) * (0.3 + torch.rand(()))))]]
    cloud = about_y(cloud[None] * torch.empty(3).uniform_(-0.15, 0.15).exp(), 7 * torch.rand(1))
    cloud = cloud @ torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3), 0.03 * torch.randn(1, 3)))
    return cloud + 0.025 * torch.randn_like(cloud) if torch.rand(()) < 0.5 else cloud


def real_scans(data):
    """For each fitted kind, its y-up clouds to train on, repeated to `VIEWS`, and those to validate on."""
    training, validation = {}, {}
    for kind, clouds in objects(data, "kitti", "train", FITTED).items():
        clouds = [torch.from_numpy(normalise(turn_up(np.unique(cloud, axis=0), "z"))[0]) for cloud in clouds]
        held = len(clouds) // 4
        training[kind], validation[kind] = list(islice(cycle(clouds[held:]), VIEWS)), clouds[:held]
    return training, validation


def described(clouds, view):
    return torch.cat([describe(view(batch)) for batch in clouds.split(8)])


def fit(features, epochs):
    torch.manual_seed(0)
    network, mean, spread = standing_network(), features.mean(dim=(0, 1)), features.std(dim=(0, 1)) + 0.05
    features = (features - mean) / spread
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=epochs * (len(features) // 128 + 1))
    for _ in range(epochs):
        for rows in torch.randperm(len(features)).split(128):
            shown = torch.rand(len(rows), 1, FEATURES) > HIDDEN
            logits = network(features[rows] * shown / (1 - HIDDEN))[..., 0]
            optimizer.zero_grad()
            functional.cross_entropy(logits, torch.full((len(rows),), UP), label_smoothing=0.02).backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():  # the first layer takes over the standardising
        network[0].weight /= spread
        network[0].bias -= network[0].weight @ mean
    return network.eval().requires_grad_(False)


def examples(data):
    """The descriptions `(M, 6, FEATURES)` to train on and those to validate on, each by name."""
    torch.manual_seed(0)
    shapes, held_shapes = hold_out(find_data(data / "modelnet40")[0].split("train"), Recipe())
    training = {view.__name__: described(shapes.elements, view) for view in (whole, scanned)}
    validation = {view.__name__: described(held_shapes.elements, view) for view in (whole, scanned)}
    scans, held_scans = real_scans(data)
    for kind, clouds in scans.items():
        training[kind] = torch.cat([describe(varied(cloud)) for cloud in clouds])
        validation[kind] = torch.cat([describe(cloud[None]) for cloud in held_scans[kind]])
    return training, validation


def main(out: Path, data: Annotated[Path, typer.Option()], epochs: int = 25) -> None:
    training, validation = examples(data)
    network = fit(torch.cat(list(training.values())), epochs)
    save_weights(out, network, half=True)
    for name, features in validation.items():
        found = network(features)[..., 0].argmax(dim=1) == UP
        print(f"{name}: the axis of {found.float().mean():.1%} of {len(found)} held-out clouds")


if __name__ == "__main__":
    typer.run(main)
