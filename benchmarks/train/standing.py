"""Train the network that tells along which axis a cloud stands.

    python -m benchmarks.train.standing focuskit_pointcloud/io/standing.safetensors

It sees ModelNet40's training clouds only: whole, and as a scanner would see them from one side or from
above. Prints how often it finds the axis of clouds that are held out of the training split.
"""

from pathlib import Path

import torch
import typer
from torch.nn import functional

from focuskit.loading import find_data
from focuskit.modality.recipe import Recipe, hold_out
from focuskit_pointcloud.attacks.learning import save_weights
from focuskit_pointcloud.augment.heading import about_y
from focuskit_pointcloud.io.standing import AXES, describe, standing_network

UP = AXES.index("y")
CELLS = 12


def whole(clouds):
    """Most are left as they are. The others are turned, thinned and noisy."""
    if torch.rand(()) < 0.6:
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
    seen = hidden.argsort(dim=1)[:, :450].sort().values[:, : int(torch.randint(64, 450, ()))]
    return noisy(about_y(clouds.take_along_dim(seen[..., None], dim=1), 7 * torch.rand(len(clouds))))


def noisy(clouds):
    return clouds + 0.03 * torch.rand(len(clouds), 1, 1) * torch.randn_like(clouds)


def described(clouds, view):
    return torch.cat([describe(view(batch)) for batch in clouds.split(8)])


def fit(features, epochs):
    network = standing_network()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=epochs * (len(features) // 128 + 1))
    for _ in range(epochs):
        for rows in torch.randperm(len(features)).split(128):
            logits = network(features[rows])[..., 0]
            optimizer.zero_grad()
            functional.cross_entropy(logits, torch.full((len(rows),), UP), label_smoothing=0.02).backward()
            optimizer.step()
            schedule.step()
    return network.eval()


def main(out: Path, epochs: int = 20, data: str = "modelnet40") -> None:
    torch.manual_seed(0)
    training, validation = hold_out(find_data(data)[0].split("train"), Recipe())
    network = fit(torch.cat([described(training.elements, view) for view in (whole, scanned)]), epochs)
    save_weights(out, network, half=True)
    for view in (whole, scanned):
        found = network(described(validation.elements, view))[..., 0].argmax(dim=1) == UP
        print(f"{view.__name__}: the axis of {found.float().mean():.1%} of {len(found)} held-out clouds")


if __name__ == "__main__":
    typer.run(main)
