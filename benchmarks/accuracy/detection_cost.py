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
from focuskit import Samples

BATCHES = {"default": 32, "resnet18": 8, "distilbert-sst2": 16, "digits": 256}
ROUNDS = 41


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def batches(test, count):
    """Samples of middling size and, if sizes vary, those cut to one length and a random draw."""
    middle = max(0, (len(test) - count) // 2)  # the samples are in order of size
    alike = test[middle : middle + count]
    if test.valid.all():
        return {"equal": alike}
    shortest = int(alike.valid.sum(dim=1).min())
    equal = Samples(alike.elements[:, :shortest], alike.labels)
    return {"equal": equal, "alike": alike, "mixed": test.sample(count, 0)}


@torch.no_grad()
def measure(chosen, batch):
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
    rows = []
    for name, count in BATCHES.items():
        chosen = subject(name, root)
        for sizes, batch in batches(chosen.test, count).items():
            rows.append({"model": name, "sizes": sizes} | measure(chosen, batch))
    store(STORED / "cost.json", rows)
