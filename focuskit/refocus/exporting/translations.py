"""ONNX forms of the operations that the edits use, and that torch's exporter or onnxruntime lacks."""

from collections.abc import Callable
from typing import Any

import torch
from onnx import TensorProto
from onnxscript import opset20 as op

OPSET = op.version


def _stable_sort(values: Any, stable: bool = True, dim: int = -1, descending: bool = False) -> tuple[Any, Any]:
    """ONNX's `TopK` puts the earlier of two equal values first."""
    length = op.Gather(op.Shape(values), op.Constant(value_ints=[dim]))
    return op.TopK(values, length, axis=dim, largest=int(descending))


def _nanmedian(values: Any, dim: int, keepdim: bool = False) -> tuple[Any, Any]:
    """Of an even number of values it gives the lower middle one, as torch does."""
    missing, axes = op.IsNaN(values), op.Constant(value_ints=[dim])
    last = op.CastLike(op.Constant(value_float=float("inf")), values)
    ordered = _stable_sort(op.Where(missing, last, values), dim=dim)
    count = op.ReduceSum(op.Cast(op.Not(missing), to=TensorProto.INT64), axes)
    middle = op.Div(op.Sub(count, op.Constant(value_int=1)), op.Constant(value_int=2))
    median, index = (op.GatherElements(each, middle, axis=dim) for each in ordered)
    return (median, index) if keepdim else (op.Squeeze(median, axes), op.Squeeze(index, axes))


def _where(condition: Any, chosen: Any, other: Any) -> Any:
    """onnxruntime has no `Where` for booleans."""
    if chosen.dtype != TensorProto.BOOL:
        return op.Where(condition, chosen, other)
    return op.Or(op.And(condition, chosen), op.And(op.Not(condition), other))


def _distances(first: Any, second: Any, p: float = 2.0, compute_mode: int | None = None) -> Any:
    """`torch.cdist`, for Euclidean distances."""
    if p != 2:
        raise NotImplementedError(f"cdist with p={p} has no ONNX form")
    last, rows, columns = (op.Constant(value_ints=[axis]) for axis in (-1, -2, -3))
    return op.ReduceL2(op.Sub(op.Unsqueeze(first, rows), op.Unsqueeze(second, columns)), last, keepdims=0)


TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.sort.stable: _stable_sort,
    torch.ops.aten.nanmedian.dim: _nanmedian,
    torch.ops.aten._cdist_forward.default: _distances,
    torch.ops.aten.where.self: _where,
}
