"""How many clean samples a shipped model flags, for those that are too slow to run on all corruptions.

    python -m benchmarks.accuracy.false_alarms --data DATA dgcnn dgcnn-refocused hardened vit

The shipped `vit` is calibrated on all the photos, so it is calibrated again without each fifth of them in turn.
"""

import argparse
from pathlib import Path

import torch

from benchmarks.accuracy.detection import STORED
from benchmarks.tables import store
from benchmarks.train.calibrations import FOLDERS, ON_ALL_PHOTOS
from focuskit import open_data, open_model
from focuskit.data.samples import concatenate
from focuskit.refocus.calibration import passes

TEST_SAMPLES, FOLDS = 300, 5


def cross_validated(refocuser, samples):
    """Whether each sample is flagged by a calibration on the other folds. The model runs once on each."""
    shuffled = samples[torch.randperm(len(samples), generator=torch.Generator().manual_seed(0))]
    parts, flagged = list(passes(refocuser, shuffled, 0)(1.0, refocuser.judge.layers)), []
    for fold in range(FOLDS):
        others = [part for at, part in enumerate(parts) if at % FOLDS != fold]
        settings = (1.0,), refocuser.provider.name, refocuser.network.layers()
        judge = refocuser.judge.fit(lambda *_, others=others: others, *settings)
        flagged += [judge(judge.measure(part), part.mask.sum(dim=1)).flagged for part in parts[fold::FOLDS]]
    return torch.cat(flagged)


def measure(name, root):
    model = open_model(name)
    data = open_data(Path(root) / FOLDERS[model.modality.name], model.modality)
    refocuser = model.refocuser(policy="none")
    if name == ON_ALL_PHOTOS:
        flagged = cross_validated(refocuser, concatenate([data.split("train"), data.split("test")]))
    else:
        batches = data.split("test").sample(TEST_SAMPLES, 0).batches(8)
        flagged = torch.cat([refocuser(batch.elements, batch.valid).flagged for batch in batches])
    store(STORED / f"clean-{name}.json", {"false_alarms": [int(flagged.sum()), len(flagged)]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    for each in options.models:
        measure(each, options.data)
