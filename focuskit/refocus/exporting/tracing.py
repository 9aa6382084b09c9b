"""From a module to an ONNX graph, quietly, or else to one line that says which part is at fault."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator

import onnx
import torch
from torch import Tensor, nn

from focuskit.refocus.exporting.translations import OPSET, TRANSLATIONS
from focuskit.support.errors import FocuskitError


class NotExportable(FocuskitError):
    """A part of the refocuser has no form as an ONNX graph."""


@contextlib.contextmanager
def blaming(part: str) -> Iterator[None]:
    """Any failure in the block is reported as that of this part, unless a part of it has been named."""
    try:
        yield
    except (NotExportable, MemoryError):
        raise
    except Exception as error:  # torch's exporters and users' own code raise errors of every type
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        said = next((line.strip() for line in str(cause).splitlines() if line.strip()), type(cause).__name__)
        raise NotExportable(f"{part} cannot be exported: {said[:200]}") from error


def to_graph(module: nn.Module, example: Tensor, free_axis: int | None = None) -> onnx.ModelProto:
    """The module's graph for inputs like the example, of any length along `free_axis`."""
    shapes = None if free_axis is None else [{free_axis: torch.export.Dim.DYNAMIC}]
    with _quiet(), torch.no_grad():
        traced = torch.export.export(module.eval(), (example,), dynamic_shapes=shapes, strict=False)
        program = torch.onnx.export(
            traced,
            dynamo=True,
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporters print whole graphs when they fail, and advice for their own developers when they do not."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
