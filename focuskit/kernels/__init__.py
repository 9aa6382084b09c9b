"""Compiling fast kernels, choosing between them and their plain twins, and sharing work among threads."""

from focuskit.kernels.dispatch import (
    Backend,
    aligned_zeros,
    array,
    backend,
    kernel,
    over_rows,
    side_by_side,
    spread,
    use_backend,
)

__all__ = [
    "Backend",
    "aligned_zeros",
    "array",
    "backend",
    "kernel",
    "over_rows",
    "side_by_side",
    "spread",
    "use_backend",
]
