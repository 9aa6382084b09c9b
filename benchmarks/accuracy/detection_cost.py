"""What a verdict costs over the model's own pass: quartiles of interleaved ratios of CPU time, on one thread.

python -m benchmarks.accuracy.detection_cost --data DATA
"""

import argparse
import copy
import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.accuracy.detection import STORED
from benchmarks.tables import store
from benchmarks.train.calibrations import subject

BATCHES = {"default": 32, "resnet18": 8, "distilbert-sst2": 16, "digits": 256}
ROUNDS = 41


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


@torch.no_grad()
def measure(name, root):
    chosen = subject(name, root)
    middle = max(0, (len(chosen.test) - BATCHES[name]) // 2)  # the samples are in order of size
    batch = chosen.test[middle : middle + BATCHES[name]]
    width = int(batch.valid.sum(dim=1).max())
    elements, mask = batch.elements[:, :width].contiguous(), batch.valid[:, :width]
    joined = chosen.model.refocuser(policy="none")
    alone = copy.copy(joined)
    alone.judge = replace(joined.judge, panel=None)
    calls = [
        partial(each, elements, None if mask.all() else mask) for each in (chosen.model.network.module, alone, joined)
    ]
    times = np.array([[seconds(call) for call in calls] for _ in range(1 + ROUNDS)])[1:]
    focus, everything = np.quantile(times[:, 1:] / times[:, :1], [0.25, 0.5, 0.75], axis=0).round(3).T.tolist()
    return {"batch": len(batch), "focus": focus, "all": everything}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    root = parser.parse_args().data
    torch.set_num_threads(1)
    store(STORED / "cost.json", {name: measure(name, root) for name in BATCHES})
