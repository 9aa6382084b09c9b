"""One request at a time: against the peers, against a batch, against the matmul limit, and just after installing.

python -m benchmarks.speed.serving [--rounds 9] [--trial] [peers] [alone] [first] [profiles]

Each part is stored as serving-PART; see `publish`. The clouds are ModelNet40's test clouds. A trial is only printed.
"""

import argparse
import cProfile
import os
import pstats
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import focuskit
from benchmarks.speed.publish import publish
from benchmarks.speed.timing import interleaved, ratio, seconds
from focuskit.loading import find_data
from focuskit_pointcloud.exporting import export
from focuskit_pointcloud.models.reference.dgcnn import PlainDGCNN
from focuskit_pointcloud.ops import linear

BATCH = 32
_COLUMNS = {"what": "", "against": "", "threads": "d", "ms a cloud": ".1f", "against, ms": ".1f"}


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    yield count
    torch.set_num_threads(before)


def thread_counts():
    return sorted({1, torch.get_num_threads()})


def one_by_one(call, clouds):
    return lambda: [call(cloud[None]) for cloud in clouds]


def in_onnxruntime(model):
    """Give a call of the serialised model, whose threads sleep between calls so that they slow no peer down."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options)
    return lambda x: session.run(None, {session.get_inputs()[0].name: x.numpy()})


def milliseconds(times, count):
    return 1e3 * statistics.median(times) / count


def peers(clouds, rounds):
    """DGCNN's forward pass against the plain formulation, and the default model against its exported file."""
    ours, plain, few = focuskit.open_model("dgcnn", "cpu").network.module, PlainDGCNN().eval(), clouds[:4]
    plain.load_state_dict(ours.state_dict())
    graph = torch.onnx.export(plain, (few[:1],), dynamo=True, verbose=False).model_proto.SerializeToString()
    refocuser, rows = focuskit.open_model("default", "cpu").refocuser(), []
    with tempfile.TemporaryDirectory() as folder:
        export(refocuser, Path(folder, "default.onnx"))
        file = Path(folder, "default.onnx").read_bytes()
    calls = {"DGCNN": ours, "plain": plain, "plain in onnxruntime": in_onnxruntime(graph)}
    calls |= {"plain under torch.compile": torch.compile(plain), "the default model": refocuser}
    calls |= {"its exported file": in_onnxruntime(file)}
    measured = interleaved({name: one_by_one(call, few) for name, call in calls.items()}, rounds)
    for what, against in [*(("DGCNN", name) for name in calls if "plain" in name), tuple(calls)[-2:]]:
        each = [milliseconds(measured[name], len(few)) for name in (what, against)]
        rows.append([what, against, torch.get_num_threads(), *each, ratio(measured[against], measured[what])])
    return _COLUMNS | {"times as fast": ""}, rows, f"A round is {len(few)} clouds, one at a time.", measured


def matmul_limit(module, clouds):
    """As many multiply-adds as the layers of `compact` need, in matmuls of the best shape."""
    needed = sum(layer.weight.numel() for layer in (*module.edges, module.embed.linear))
    rows, weight = torch.randn(4 * clouds.shape[1], 512), torch.randn(round(needed / 512 / 16) * 16, 512)

    def run():
        for _ in range(len(clouds) // 4):
            linear(rows, weight)  # not kept, or page faults would raise the limit

    return run


def alone(clouds, rounds):
    """The default model on one cloud against a batch, and its forward pass against the matmul limit."""
    refocuser, rows, measured = focuskit.open_model("default", "cpu").refocuser(), [], {}
    module = refocuser.network.module
    calls = {
        "the default model, one cloud": one_by_one(refocuser, clouds),
        f"a batch of {BATCH}": partial(refocuser, clouds),
        "compact's forward pass": partial(module, clouds),
        "its matmul limit": matmul_limit(module, clouds),
    }
    for count in thread_counts():
        with threads(count):
            times = measured[count] = interleaved(calls, rounds)
        for pair in (list(calls)[:2], list(calls)[2:]):
            each = [milliseconds(times[name], BATCH) for name in pair]
            rows.append([*pair, count, *each, ratio(*map(times.get, pair), digits=2)])
    return (
        _COLUMNS | {"times as long": ""},
        sorted(rows, reverse=True),
        f"A round is {BATCH} clouds, and one thread is timed in CPU time.",
        measured,
    )


def first(clouds, rounds):
    """`focuskit predict` with no compiled kernels, and again."""
    times = {"first": [], "second": []}
    for _ in range(min(rounds, 3)):
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "cloud.npy"), clouds[0])
            command = [sys.executable, "-m", "focuskit", "predict", Path(folder, "cloud.npy")]
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            for each in times.values():
                each.append(seconds(partial(subprocess.run, command, env=environment, check=True, capture_output=True)))
    columns = {"first predict, s": ".1f", "second, s": ".1f", "times as long": ""}
    row = [*map(statistics.median, times.values()), ratio(*times.values(), digits=2)]
    return columns, [row], f"These are {len(times['first'])} pairs of whole commands, imports included.", times


def shares(call):
    """Give the share of the call that each group of functions takes, on the one thread that the profiler sees."""
    groups = {
        "matmuls": [("linear.py", "linear")],
        "finding neighbours": [("knn.py", "_select"), ("knn.py", "_knn_coordinates")],
        "maxima and pooling": [
            ("edge_max.py", "activated_edge_max"),
            ("octant_max.py", "octant_max"),
            ("pool.py", "pool"),
        ],
        "influence": [("argmax.py", "argmax_votes"), ("influence.py", "scores")],
        "verdict": [("judge.py", "measure"), ("judge.py", "__call__")],
        "policy": [("compose.py", "apply")],
    }
    with threads(1):
        call()
        with cProfile.Profile(time.process_time, builtins=False) as profile:
            total = seconds(call)
    spent = {(Path(file).name, name): row[3] for (file, _, name), row in pstats.Stats(profile).stats.items()}
    found = {group: sum(spent.get(each, 0) for each in members) / total for group, members in groups.items()}
    return found | {"the rest": 1 - sum(found.values())}


def profiles(clouds, rounds):
    """Where the time goes."""
    refocuser = focuskit.open_model("default", "cpu").refocuser()
    found = {
        "DGCNN, one cloud": shares(one_by_one(focuskit.open_model("dgcnn", "cpu").network.module, clouds)),
        "compact's forward pass": shares(partial(refocuser.network.module, clouds)),
        "the default model, a batch": shares(partial(refocuser, clouds)),
        "the default model, one cloud": shares(one_by_one(refocuser, clouds)),
    }
    columns = {"share of": ""} | dict.fromkeys(found["DGCNN, one cloud"], ".0%")
    rows = [[name, *(share or None for share in each.values())] for name, each in found.items()]
    return (
        columns,
        rows,
        f"Each is a profile of {BATCH} clouds, and the profiler adds to the share of small operations.",
        {},
    )


@torch.no_grad()
def main():
    parts = {part.__name__: part for part in (peers, alone, first, profiles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    clouds = find_data("modelnet40")[0].split("test").sample(BATCH, 0).elements
    for name in arguments.parts or parts:
        columns, rows, note, times = parts[name](clouds, arguments.rounds)
        publish(f"serving-{name}", columns, rows, note, trial=arguments.trial, seconds=times)


if __name__ == "__main__":
    main()
