"""The only augmentation that ModelNet-C allows."""

from focuskit.refocus.reader import Reader
from focuskit.refocus.steps import TrainingBatch


def scale_shift(batch: TrainingBatch, reader: Reader) -> TrainingBatch:
    """Scale each axis by U(2/3, 3/2) and shift it by U(-0.2, 0.2)."""
    scale, shift = batch.elements.new_empty(2, len(batch.elements), 1, 3)
    return batch._replace(elements=batch.elements * scale.uniform_(2 / 3, 3 / 2) + shift.uniform_(-0.2, 0.2))
