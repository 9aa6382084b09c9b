"""Time and peak memory of a call, on the CPU or a GPU."""

import statistics
import threading
import time

import psutil
import torch


def clock(device="cpu"):
    """Read CPU time, with that of ended children, if torch has one thread: other programs then disturb less."""
    if torch.device(device).type != "cpu" or torch.get_num_threads() > 1:
        return time.perf_counter()
    children = psutil.Process().cpu_times()
    return time.process_time() + children.children_user + children.children_system


def seconds(call, device="cpu"):
    """Time one call, to the end of the work it queued."""
    start = clock(device)
    call()
    if torch.device(device).type == "cuda":
        torch.cuda.synchronize()
    return clock(device) - start


def interleaved(calls, rounds, device="cpu"):
    """Give each call's times over rounds in which all take turns, after one round to warm up."""
    times = [[seconds(call, device) for call in calls.values()] for _ in range(rounds + 1)]
    return dict(zip(calls, zip(*times[1:], strict=True), strict=True))


def ratio(slow, fast, digits=1):
    """Write the median of the rounds' ratios, and their range."""
    ratios = [one / other for one, other in zip(slow, fast, strict=True)]
    return f"{statistics.median(ratios):.{digits}f}x ({min(ratios):.{digits}f}-{max(ratios):.{digits}f})"


def peak_megabytes(call, device="cpu"):
    """Measure how far the call raises memory: allocated on a GPU, else resident, sampled each millisecond."""
    if torch.device(device).type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return (torch.cuda.max_memory_allocated() - before) / 2**20
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not done.wait(0.001):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return (max(seen) - seen[0]) / 2**20
