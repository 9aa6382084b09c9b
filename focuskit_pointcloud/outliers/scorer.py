"""A small graph network that scores each point from its features and its neighbours'.

Its plain twin, which is what gets trained, is `benchmarks/train/outliers_network.py`. Every width is a multiple of
`LANES`.
"""

import functools
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from focuskit.support.compiling import kernel
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.outliers.lanes import LANES, greater, load, repeated, store

_LEAK = 0.1


class Scorer:
    """Features `(P, F)` and links `(P, L)` to the log-odds `(P,)` that each point is an outlier.

    Attributes:
        rounds: how many steps along the links a score looks.
    """

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = {name: np.ascontiguousarray(values.T, np.float32) for name, values in weights.items()}
        self.rounds = sum(name.startswith("mixes.") for name in weights) // 2

    def __call__(self, features: np.ndarray, links: np.ndarray) -> np.ndarray:
        x = self._layer("embed.1", self._layer("embed.0", features, _LEAK), _LEAK)
        seen = np.empty((len(x), len(self.weights["mixes.0.weight"])), np.float32)
        for at in range(self.rounds):
            _gather(x, self._layer(f"edges.{at}", x, 1), links, seen)
            x += self._layer(f"mixes.{at}", seen, _LEAK)
        return np.einsum("pc,c->p", x, self.weights["head.weight"][:, 0]) + self.weights["head.bias"]

    def _layer(self, name: str, x: np.ndarray, leak: float) -> np.ndarray:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        out = np.empty((len(x), len(bias)), np.float32)
        _dense(x, weight, bias, np.float32(leak), out)
        return out


@functools.cache
def shipped(name: str) -> Scorer:
    """The scorer `surface`, `screen` or `sweep`."""
    return Scorer(load_file(Path(__file__).with_name(f"{name}.safetensors")))


def threshold(confidence: float) -> float:
    """The log-odds of a confidence."""
    if not 0 < confidence < 1:
        raise FocuskitError(f"the confidence must lie between 0 and 1, got {confidence}")
    return float(np.log(confidence / (1 - confidence)))


@kernel
def _dense(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, leak: float, out: np.ndarray) -> None:
    """`leaky_relu(x @ weight + bias)`, four rows at a time. BLAS would set its own threads against the tiles'."""
    last, width, leaks = len(x) - 1, len(bias), repeated(leak)
    for i in range(0, len(x), 4):
        j, m, n = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for column in range(0, width, LANES):
            a = b = c = d = load(bias, column)
            for inner in range(x.shape[1]):
                line = load(weight, inner * width + column)
                a, b = a + line * repeated(x[i, inner]), b + line * repeated(x[j, inner])
                c, d = c + line * repeated(x[m, inner]), d + line * repeated(x[n, inner])
            for row, total in (i, a), (j, b), (m, c), (n, d):
                store(out, row * width + column, greater(total, total * leaks))


@kernel
def _gather(x: np.ndarray, ends: np.ndarray, links: np.ndarray, seen: np.ndarray) -> None:
    """`[x[i] ; relu(max u[j] + v[i]) ; mean x[j]]` over the links `j` of each point `i`. `ends` is `[u ; v]`."""
    width, half = x.shape[1], ends.shape[1] // 2
    zero, share = repeated(np.float32(0)), repeated(np.float32(1 / links.shape[1]))
    for i in range(len(x)):
        start = i * seen.shape[1]
        for column in range(0, width, LANES):
            total = zero
            for slot in range(links.shape[1]):
                total = total + load(x, links[i, slot] * width + column)
            store(seen, start + column, load(x, i * width + column))
            store(seen, start + width + half + column, total * share)
        for column in range(0, half, LANES):
            most = repeated(np.float32(-np.inf))
            for slot in range(links.shape[1]):
                most = greater(most, load(ends, links[i, slot] * 2 * half + column))
            store(seen, start + width + column, greater(most + load(ends, (2 * i + 1) * half + column), zero))
