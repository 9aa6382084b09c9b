"""Importing timm and torchvision beside a CPU build of torch."""

import importlib
import sys

import torch


def import_timm():
    """timm, which imports torchvision.

    PyPI's torchvision is built for CUDA. Beside a CPU torch its compiled operators do not load, and its import
    fails where it describes two of them. Classifiers use none, so declaring those two is enough.
    """
    try:
        importlib.import_module("torchvision")
    except RuntimeError:
        for name in [name for name in sys.modules if name.partition(".")[0] == "torchvision"]:
            del sys.modules[name]
        for operator in ("nms", "qnms"):
            torch.library.define(f"torchvision::{operator}", "(Tensor dets, Tensor scores, float threshold) -> Tensor")
        importlib.import_module("torchvision")
    return importlib.import_module("timm")
