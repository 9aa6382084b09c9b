"""Naming what is kept in the cache."""

import hashlib

import numpy as np
from torch import Tensor

import focuskit


def cache_key(*parts: object) -> str:
    """A file name that changes with these tensors and values, and with focuskit's version."""
    digest = hashlib.sha256(focuskit.__version__.encode())
    for part in parts:
        if isinstance(part, Tensor):
            part = part.detach().cpu().double().numpy()
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode() + part.tobytes())
        else:
            digest.update(repr(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:24]
