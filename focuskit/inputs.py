"""A user's file as one sample for a model."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Input:
    """One sample that `Modality.read_input` has read from a user's file.

    Attributes:
        elements: `(N, ...)`, in the model's convention.
        source: `(N,)`, each element's place in the file, if that is not simply 0 to N - 1.
        total: the elements in the file, if the model sees only some of them.
        invalid: those of them left out as NaN or infinite.
        notes: what else was done to the file that its user should know.
        name: the name of this sample within a file that holds several, such as its line number.
        measures: `(K,)`, what the file shows and the elements no longer do, such as an object's size.
        prior: `(classes,)`, the evidence of the `measures` for each class. It is added to the logits.
    """

    elements: Tensor
    source: Tensor | None = None
    total: int | None = None
    invalid: int = 0
    notes: tuple[str, ...] = ()
    name: str | None = None
    measures: Tensor | None = None
    prior: Tensor | None = None
