"""A KD-tree that searches for all the points of a leaf at once. Its plain twin is scipy's `KDTree`.

A node is cut at the middle of its box's longest side, and a leaf is sorted, so the tree's order depends on the
coordinates alone.
"""

from typing import NamedTuple

import numpy as np

from focuskit.support.compiling import kernel
from focuskit_pointcloud.outliers.lanes import LANES, any_below, greater, lesser, load, repeated, store, with_low_bits

_DEPTH = 8192  # float64 can be halved about 2,100 times along each axis


class Tree(NamedTuple):
    """The distinct points of a cloud in the tree's order, and the nodes over them.

    Attributes:
        points: `(M, 3)` float64.
        leaves: the node that holds each point, `(M,)`.
        nodes: the first row, the row after the last, the first of two children or 0, and the axis cut, `(nodes, 4)`.
        boxes: the lowest and then the highest corner, `(nodes, 6)`.
    """

    points: np.ndarray
    leaves: np.ndarray
    nodes: np.ndarray
    boxes: np.ndarray


def grow(points: np.ndarray) -> tuple[Tree, np.ndarray]:
    """The tree over finite points `(N, 3)`, and the row in it of each of them, `(N,)`."""
    count = len(points)
    ordered, order = np.array(points, np.float64, order="C"), np.arange(count, dtype=np.int32)
    nodes, boxes = np.empty((2 * count, 4), np.int32), np.empty((2 * count, 6))  # untouched pages cost nothing
    leaves, inverse, first = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, bool)
    used = _grow(ordered, order, nodes, boxes, leaves, first, inverse, np.empty(_DEPTH, np.int32))
    if first.all():
        return Tree(ordered, leaves, nodes[:used], boxes[:used]), inverse
    tree, rows = grow(ordered[first])
    return tree, rows[inverse]


def sample(tree: Tree, most: int) -> np.ndarray:
    """At most this many rows, spread evenly through the cloud."""
    return np.arange(0, len(tree.points), 1 + len(tree.points) // most)


def search(tree: Tree, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and rows `(len(rows), k)` of the nearest points. It is quickest if `rows` ascend.

    Distances that agree to seven digits count as equal, and the lower row comes first. A tree of fewer than `k`
    points repeats its farthest.
    """
    distances, nearest = np.empty((len(rows), k)), np.empty((len(rows), k), np.int32)
    best = np.empty((min(k, len(tree.points)), LANES))
    mask = 2 ** max(len(tree.points).bit_length(), 27) - 1
    scratch = best, best.view(np.int64), np.empty((LANES + 1, LANES)), np.empty((3, LANES)), np.empty(_DEPTH, np.int32)
    _search(*tree, np.ascontiguousarray(rows, np.int32), mask, *scratch, distances, nearest)
    return distances, nearest


@kernel
def _grow(
    points: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    leaves: np.ndarray,
    first: np.ndarray,
    inverse: np.ndarray,
    stack: np.ndarray,
) -> int:
    """Sort `points` and `order` into the tree, mark the `first` of equal points, and return the number of nodes."""
    nodes[0, 0], nodes[0, 1], stack[0] = 0, len(points), 0
    used, waiting, distinct = 1, 1, 0
    while waiting:
        waiting -= 1
        node = stack[waiting]
        start, stop = nodes[node, 0], nodes[node, 1]
        axis = _enclose(points, start, stop, boxes, node)
        low, high = boxes[node, axis], boxes[node, 3 + axis]
        if stop - start > LANES and low < high:
            middle = low / 2 + high / 2
            cut = _partition(points, order, start, stop, axis, middle if middle > low else high)
            nodes[node, 2], nodes[node, 3] = used, axis
            nodes[used, 0], nodes[used, 1], nodes[used + 1, 0], nodes[used + 1, 1] = start, cut, cut, stop
            stack[waiting], stack[waiting + 1] = used + 1, used
            used, waiting = used + 2, waiting + 2
            continue
        nodes[node, 2] = 0
        for i in range(start + 1, stop):
            while i > start and _precedes(points, i, i - 1):
                _swap(points, order, i, i - 1)
                i -= 1
        for i in range(start, stop):
            first[i] = i == start or _precedes(points, i - 1, i)
            distinct += first[i]
            leaves[i], inverse[order[i]] = node, distinct - 1
    return used


@kernel
def _enclose(points: np.ndarray, start: int, stop: int, boxes: np.ndarray, node: int) -> int:
    """Store the node's box, and return its longest axis."""
    left = front = bottom = np.inf
    right = back = top = -np.inf
    for i in range(np.uint64(start), np.uint64(stop)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        left, front, bottom = x if x < left else left, y if y < front else front, z if z < bottom else bottom
        right, back, top = x if x > right else right, y if y > back else back, z if z > top else top
    boxes[node, 0], boxes[node, 1], boxes[node, 2] = left, front, bottom
    boxes[node, 3], boxes[node, 4], boxes[node, 5] = right, back, top
    if right - left >= back - front and right - left >= top - bottom:
        return 0
    return 1 if back - front >= top - bottom else 2


@kernel
def _partition(points: np.ndarray, order: np.ndarray, start: int, stop: int, axis: int, bar: float) -> int:
    """Move the points below `bar` to the front, and return where they end. Swapping every point avoids a branch."""
    cut = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        below = points[i, np.uint64(axis)] < bar
        _swap(points, order, i, cut)
        cut += np.uint64(below)
    return int(np.int64(cut))


@kernel
def _swap(points: np.ndarray, order: np.ndarray, i: int, j: int) -> None:
    order[i], order[j] = order[j], order[i]
    for axis in range(3):
        points[i, axis], points[j, axis] = points[j, axis], points[i, axis]


@kernel
def _precedes(points: np.ndarray, i: int, j: int) -> bool:
    if points[i, 0] != points[j, 0]:
        return points[i, 0] < points[j, 0]
    if points[i, 1] != points[j, 1]:
        return points[i, 1] < points[j, 1]
    return points[i, 2] < points[j, 2]


@kernel
def _search(
    points: np.ndarray,
    leaves: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    rows: np.ndarray,
    mask: int,
    best: np.ndarray,
    best_bits: np.ndarray,
    keys: np.ndarray,
    queries: np.ndarray,
    stack: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """A lane of `best` holds one query's sorted squared distances, each with its row in the bits of `mask`."""
    k, done = len(best), 0
    zero, huge = repeated(0.0), repeated(1e300)
    while done < len(rows):
        count = 1
        while count < LANES and done + count < len(rows) and leaves[rows[done + count]] == leaves[rows[done]]:
            count += 1
        for lane in range(LANES):
            for axis in range(3):
                queries[axis, lane] = points[rows[done + min(lane, count - 1)], axis]
        xs, ys, zs = load(queries, 0), load(queries, LANES), load(queries, 2 * LANES)
        worst = repeated(np.inf)
        for rank in range(k):
            store(best, rank * LANES, worst)
        stack[0], waiting = 0, 1
        while waiting:
            waiting -= 1
            node = np.uint32(stack[waiting])
            x = greater(greater(repeated(boxes[node, 0]) - xs, xs - repeated(boxes[node, 3])), zero)
            y = greater(greater(repeated(boxes[node, 1]) - ys, ys - repeated(boxes[node, 4])), zero)
            z = greater(greater(repeated(boxes[node, 2]) - zs, zs - repeated(boxes[node, 5])), zero)
            if not any_below(_key(x, y, z, huge, mask, 0), worst):
                continue
            child, axis = nodes[node, 2], nodes[node, 3]
            if child:
                upper = queries[axis, 0] > boxes[child, 3 + axis]
                stack[waiting], stack[waiting + 1] = child + 1 - upper, child + upper
                waiting += 2
                continue
            found = 0
            for row in range(np.uint32(nodes[node, 0]), np.uint32(nodes[node, 1])):
                x, y, z = repeated(points[row, 0]) - xs, repeated(points[row, 1]) - ys, repeated(points[row, 2]) - zs
                key = _key(x, y, z, huge, mask, row)
                store(keys, found * LANES, key)  # the next key overwrites one that is of no use, which avoids a branch
                found += any_below(key, worst)
            store(keys, found * LANES, repeated(np.inf))
            for first in range(0, found, 2):
                one, two = load(keys, first * LANES), load(keys, (first + 1) * LANES)
                for rank in range(k):  # two keys sink through the ranks together, and push the worst two out
                    held = load(best, rank * LANES)
                    held, one = lesser(held, one), greater(held, one)
                    held, two = lesser(held, two), greater(held, two)
                    store(best, rank * LANES, held)
            worst = load(best, (k - 1) * LANES)
        for lane in range(count):
            for rank in range(nearest.shape[1]):
                at = np.uint64(best_bits[min(rank, k - 1), lane] & mask)
                u, v = points[at, 0] - queries[0, lane], points[at, 1] - queries[1, lane]
                w = points[at, 2] - queries[2, lane]
                distances[done + lane, rank], nearest[done + lane, rank] = np.sqrt(u * u + v * v + w * w), at
        done += count


@kernel
def _key(x: float, y: float, z: float, huge: float, mask: int, row: int) -> float:
    """Lanes of squared lengths that carry a row. They stay finite and off the slow denormal numbers."""
    return with_low_bits(lesser(x * x + (y * y + (z * z + repeated(1e-300))), huge), mask, row)
