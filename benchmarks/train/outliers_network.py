"""The outlier scorers' network in torch, and its training loop. `outliers.scorer.Scorer` runs the weights."""

import time

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, leaky_relu_

from focuskit_pointcloud.ops import Packing, edge_max, neighbour_sum

UNLABELLED = -1


class Network(nn.Module):
    """Features `(P, F)` and links `(P, L)` to the log-odds `(P,)` that each point is an outlier."""

    def __init__(self, features, width, edge_width, rounds):
        super().__init__()
        self.embed = nn.ModuleList([nn.Linear(features, 2 * width), nn.Linear(2 * width, width)])
        self.edges = nn.ModuleList(nn.Linear(width, 2 * edge_width) for _ in range(rounds))
        self.mixes = nn.ModuleList(nn.Linear(2 * width + edge_width, width) for _ in range(rounds))
        self.head = nn.Linear(width, 1)

    def forward(self, features, links):
        packing = Packing(np.array([len(links)]), torch.arange(len(links)), len(links))
        x = features
        for layer in self.embed:
            x = leaky_relu_(layer(x), 0.1)
        for edges, mix in zip(self.edges, self.mixes, strict=True):
            strongest = edge_max(edges(x), links, packing).relu()
            seen = torch.cat([x, strongest, neighbour_sum(x, links, packing) / links.shape[1]], dim=1)
            x = x + leaky_relu_(mix(seen), 0.1)
        return self.head(x)[:, 0]


def packed(features, links, labels):
    """One example, in little memory."""
    return torch.from_numpy(features).half(), torch.from_numpy(links).short(), torch.from_numpy(labels).char()


def batch(examples):
    """Several examples as one graph."""
    features, links, labels = zip(*examples, strict=True)
    starts = np.cumsum([0, *map(len, links)])
    links = [part.int() + int(start) for part, start in zip(links, starts, strict=False)]
    return torch.cat(features).float(), torch.cat(links), torch.cat(labels).float()


@torch.no_grad()
def validate(network, examples):
    """F1 and the share of good points lost, at even odds."""
    labels = torch.cat([one[2] for one in examples])
    found = torch.cat([network(*batch([one])[:2]) > 0 for one in examples])[labels != UNLABELLED]
    truth = labels[labels != UNLABELLED] > 0
    return f"F1 {2 * (found & truth).sum() / (found.sum() + truth.sum()):.3f} lost {found[~truth].float().mean():.4f}"


def train(network, pool, held, epochs, out, rng, per_step=4):
    """Train on the examples of `pool`, and after each epoch save the weights and validate on each list in `held`."""
    steps = len(pool) // per_step
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, epochs * steps, pct_start=0.1)
    for epoch in range(epochs):
        for chosen in rng.permutation(per_step * steps).reshape(steps, per_step):
            features, links, labels = batch([pool[at] for at in chosen])
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(network(features, links), labels, labels != UNLABELLED).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()
            schedule.step()
        figures = "; ".join(f"{name} {validate(network, examples)}" for name, examples in held.items())
        print(f"epoch {epoch + 1}: {figures}; {time.process_time():.0f} s of CPU", flush=True)
        save_file(network.state_dict(), out)
