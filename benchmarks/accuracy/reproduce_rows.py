"""A row of the reproduction as it is stored, and the mCE of one model against another."""

import numpy as np
from pydantic import BaseModel

from benchmarks.tables import RESULTS, load, store
from focuskit.data.samples import sample_indices
from focuskit.results.document import Estimate
from focuskit.results.metrics import bootstrap

ROWS = RESULTS / "reproduce"
CLEAN, LEVELS = "clean", 5


class Budget(BaseModel):
    """What a row was given. None means all clouds, and a checkpoint that is only evaluated has no schedule."""

    data: str
    clouds: int | None
    seed: int
    schedule: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    training_clouds: int | None = None


class Row(BaseModel):
    """The result of one method on one architecture.

    Attributes:
        title: The name of the data.
        test_clouds: The size of the test split, of which the budget takes a seeded sample.
        mce: The mCE against the published DGCNN under the row's method; `plain_mce` is without it.
        right: For each corruption, a digit a cloud: the number of levels at which the method was right.
    """

    name: str
    budget: Budget
    hardware: str
    title: str
    test_clouds: int
    mce: Estimate | None
    plain_mce: Estimate | None
    right: dict[str, str]

    @property
    def indices(self):
        """The places of the row's clouds in the test split."""
        return sample_indices(self.test_clouds, self.budget.clouds, self.budget.seed)

    def errors(self, indices):
        """Return the number of wrong levels, `(corruptions, clouds)`, for these places of the test split."""
        levels = np.array([digits(each) for name, each in self.right.items() if name != CLEAN])
        return LEVELS - levels[:, np.isin(self.indices, indices)]


def digits(text):
    """Return the digits of a string as an array."""
    return np.array(list(map(int, text)))


def row_path(name, folder=ROWS):
    """Return the file of a row such as `dgcnn/vanilla`."""
    return folder / f"{name.replace('/', '-')}.json"


def load_row(name, folder=ROWS):
    """Return the stored row of this name."""
    return Row.model_validate(load(row_path(name, folder)))


def store_row(row, folder=ROWS):
    """Write a row into its file."""
    store(row_path(row.name, folder), row.model_dump())


def paired_mce(errors, baseline_errors):
    """Return the mCE and its interval, from two models' wrong levels `(corruptions, clouds)` on the same clouds."""
    both = np.concatenate([errors, baseline_errors])

    def mce(means):
        ours, theirs = np.split(means, 2)
        return (ours / theirs.clip(min=1 / both.shape[1])).mean(axis=0)

    return mce(both.mean(axis=1)), bootstrap(both, mce)


def mce_against(row, baseline):
    """Return a row's mCE against another row on the clouds that both saw, or None if their data differ."""
    if baseline is None or (row.title, row.budget.seed) != (baseline.title, baseline.budget.seed):
        return None
    shared = np.intersect1d(row.indices, baseline.indices)
    value, interval = paired_mce(row.errors(shared), baseline.errors(shared))
    return Estimate(value=value, interval=interval)
