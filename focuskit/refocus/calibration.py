"""Showing a judge clean samples of several sizes."""

from collections.abc import Iterator, Sequence

import torch

from focuskit.data.batch import cache_sized
from focuskit.data.samples import Samples
from focuskit.kernels.memo import remembering
from focuskit.refocus.filter import random_subset
from focuskit.refocus.reader import Reader
from focuskit.verdict.detector import Evidence
from focuskit.verdict.fitting import Read
from focuskit.verdict.judge import Judge

CALIBRATION_SAMPLES = 2000
THINNED = (1.0, 0.85, 0.7, 0.5, 0.35, 0.25, 0.125)


def passes(reader: Reader, samples: Samples, seed: int) -> Read:
    """The reader's passes over these samples, each thinned at random to a share, for a judge to fit on."""
    network = reader.network

    def read(share: float, layers: Sequence[str]) -> Iterator[Evidence]:
        count = (share * samples.valid.sum(dim=1)).round().long().clamp(min=network.min_elements)
        thinned = random_subset(samples.valid, count, torch.Generator().manual_seed(seed))
        for part in cache_sized(samples.elements[:1].to(network.device).expand_as(samples.elements)):
            elements, mask = samples.elements[part].to(network.device), thinned[part].to(network.device)
            with remembering({}), network.running():
                evidence, _ = reader.examine(elements, mask, layers)
            yield evidence

    return read


def with_profile(reader: Reader, samples: Samples, shares: Sequence[float], seed: int) -> Judge:
    """The reader's judge with a profile for the reader's influence. Its detectors stay, as they serve every one."""
    return reader.judge.fit_focus(passes(reader, samples, seed), shares, reader.provider.name)
