"""Finding out on held-out samples which layer, influence and policy help a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from torch import Tensor

from focuskit.data.batch import checked
from focuskit.data.damage import within
from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples
from focuskit.network import Network
from focuskit.network.output import Output
from focuskit.refocus import policies
from focuskit.refocus.calibration import passes, with_profile
from focuskit.refocus.reader import Reader
from focuskit.refocus.scoring import Batch, Bench
from focuskit.refocus.trials import Trials
from focuskit.results.choice import Choice, Sensitivity, Trial
from focuskit.results.metrics import auroc
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track
from focuskit.verdict.detector import Evidence

_FEWEST = 20  # samples to try anything on
_FIT, _CLEAN, _DAMAGED = 128, 400, 420  # the most samples for a trial's profile, and of each kind to try it on
_GLANCE = 12  # samples of each corruption that rank the influences
_FINALISTS = 2
_MOST_COST = 0.005  # on clean samples
_CLEAN_WEIGHT = 5  # clean input is taken to be this many times as common as damaged input
_PRIOR_EDITS = 4  # until the trial shows otherwise, one edit of a clean sample in this many does harm
_FEWEST_OF_A_CLASS = 20
_LEVELS = (3, 5, 2, 4)


def choose(
    readers: Sequence[Reader], samples: Samples, trials: Trials, shares: Sequence[float], seed: int
) -> tuple[Reader, Choice]:
    """The reader whose focus best finds damage and mends it, and the policy that does so, or `none`.

    On damaged samples a policy has to raise the probability of the right answer beyond its interval, which
    few samples show far sooner than a gain in accuracy. On clean ones it may lose next to nothing. A few
    hundred samples cannot rule out a small loss, so a policy that edits more of them has to win by more.
    """
    labelled = bool((samples.labels >= 0).any())
    if len(samples) < _FEWEST:
        reason = f"Repair is off, since trying it takes at least {_FEWEST} samples."
        return readers[0], Choice(**_source(readers[0]), policy="none", reason=reason, samples=0, labelled=labelled)
    order = np.random.default_rng(seed).permutation(len(samples))
    fitting, clean = np.split(order, [min(_FIT, len(samples) // 3)])
    fit_on, tried_on = samples[fitting], samples[clean[:_CLEAN]]
    batches = _batches(tried_on, trials.corruptions, readers[0].network, seed)

    first = readers[0]
    judge = first.judge.fit(passes(first, fit_on, seed), (1.0,), first.provider.name, first.network.layers())
    readers = [Reader(each.network, each.provider, replace(judge, profile=None)) for each in readers]
    ranked = _ranked(readers, fit_on[: 4 * _GLANCE], batches, seed)
    leading: dict[str, Reader] = {}
    for reader, _ in ranked:
        leading.setdefault(reader.provider.name, reader)
    truth = tried_on.labels.to(batches[0].mask.device) if labelled else None
    finalists = []
    for reader in track(list(leading.values())[:_FINALISTS], "reading damaged samples"):
        reader = _profiled(reader, samples[order[: len(fitting) + _CLEAN]], fit_on, shares[::2], seed)
        finalists.append(Bench(reader, batches, [reader.read(each.elements, each.mask) for each in batches], truth))

    candidates = [(finalist, name) for finalist in finalists for name in trials.policies]
    candidates += [(finalists[0], name) for name in trials.blind_policies]
    if judge.surprises:
        candidates += [(finalists[0], name) for name in trials.surprise_policies]
    tried = []
    for finalist, name in track(candidates, "trying policies"):
        tried += [(finalist, trial) for trial in finalist.trials(policies.policy(name))]
    # One near-tie may fall the other way, but not in a model of two classes, of which one may be rare.
    binary = _is_binary(first.network.output, finalists[0].readings[0].logits)
    slack = 0.0 if binary else max(_MOST_COST, 1 / len(tried_on))
    best = _best(tried, slack, len(tried_on))
    for addition in trials.additions:
        finalist, name = (best[0], f"{best[1].policy}+{addition}") if best else (finalists[0], addition)
        tried += [(finalist, trial) for trial in finalist.trials(policies.policy(name))]
        best = _best(tried, slack, len(tried_on))

    reason = "It wins on damaged samples at no clear cost on clean ones."
    if best is None:
        reason = "Repair is off, since no policy clearly won on damaged samples without a cost on clean ones."
    elif binary and finalists[0].readings[0].logits.argmax(dim=1).bincount(minlength=2).min() < _FEWEST_OF_A_CLASS:
        best, reason = (
            None,
            "Repair is off, since the samples hardly show one of the two classes, which it might erase.",
        )
    reader = (best[0] if best else finalists[0]).reader
    return reader, Choice(
        **_source(reader),
        policy=best[1].policy if best else "none",
        reason=reason,
        samples=len(tried_on),
        labelled=labelled,
        sensitivities=[sensitivity for _, sensitivity in ranked],
        trials=[trial for _, trial in tried],
    )


def _batches(clean: Samples, corruptions: Mapping[str, Corruption], network: Network, seed: int) -> list[Batch]:
    """The clean samples, and then each corruption at several levels, on rows that go round through them."""
    random, device = np.random.default_rng(seed), network.device
    count = max(1, min(len(clean), _DAMAGED // len(corruptions)) // len(_LEVELS))
    batches = [Batch(None, np.arange(len(clean)), *checked(clean.elements.to(device), clean.mask))]
    turns = cycle(range(len(clean)))
    for name, corruption in corruptions.items():
        for level in _LEVELS:
            rows = np.array([next(turns) for _ in range(count)])
            damaged = within(corruption(clean[rows], level, random), network.max_elements)
            batches.append(Batch(name, rows, *checked(damaged.elements.to(device), damaged.mask)))
    return batches


def _ranked(
    readers: Sequence[Reader], fit_on: Samples, batches: Sequence[Batch], seed: int
) -> list[tuple[Reader, Sensitivity]]:
    """The readers that work, the one whose focus rises most surely under damage first."""
    ranked, faults = [], []
    for reader in track(readers, "trying influences"):
        try:
            fitted = Reader(reader.network, reader.provider, with_profile(reader, fit_on, (1.0, 0.5), seed))
        except FocuskitError as error:  # such as a layer that this influence cannot read
            faults.append(error)
            continue
        scores: dict[str | None, list[float]] = {}
        for batch in batches:
            rows = slice(4 * _GLANCE if batch.name is None else _GLANCE // len(_LEVELS))
            judgement = fitted.read(batch.elements[rows], batch.mask[rows]).judgement
            assert judgement is not None
            scores.setdefault(batch.name, []).extend(judgement.focus_score.tolist())
        areas = {name: round(auroc(scores[None], own), 3) for name, own in scores.items() if name is not None}
        ranked.append((reader, Sensitivity(**_source(reader), auroc=areas)))
    if not ranked:
        raise faults[0]
    return sorted(ranked, key=lambda pair: -sum(max(area - 0.5, 0) ** 2 for area in pair[1].auroc.values()))


def _profiled(reader: Reader, whole: Samples, thinned: Samples, shares: Sequence[float], seed: int) -> Reader:
    """The reader with a profile like the final one. Its highest gate depends on the oddest of all whole samples."""

    def read(share: float, layers: Sequence[str]) -> Iterable[Evidence]:
        return passes(reader, whole if share == max(shares) else thinned, seed)(share, layers)

    return Reader(reader.network, reader.provider, reader.judge.fit_focus(read, shares, reader.provider.name))


def _best(tried: Sequence[tuple[Bench, Trial]], slack: float, count: int) -> tuple[Bench, Trial] | None:
    """The best of the policies that win. They may lose `slack` of the accuracy on the `count` clean samples."""

    def wins(trial: Trial) -> bool:
        gains = trial.interval[0] > 0 and trial.damaged.accuracy >= 0
        return gains and trial.clean.probability >= -_MOST_COST and trial.clean.accuracy >= -slack - 1e-9

    def merit(pair: tuple[Bench, Trial]) -> float:
        damaged = pair[1].damaged
        return (damaged.accuracy + damaged.probability) / 2 - _CLEAN_WEIGHT * expected_cost(pair[1], count)

    return max((pair for pair in tried if wins(pair[1])), key=merit, default=None)


def expected_cost(trial: Trial, count: int) -> float:
    """The accuracy that a policy is expected to lose on new clean samples, after its trial on `count` of them.

    It is the chance of an edit times the chance that an edit does harm. A lucky gain counts for nothing.
    """
    lost = -count * min(trial.clean.accuracy, trial.clean.probability, 0)
    return (trial.edited + 1) / (count + 1) * (lost + 1) / (trial.edited + _PRIOR_EDITS)


def _is_binary(output: Output, logits: Tensor) -> bool:
    return logits.shape[-1] == 2 and not (output.per_element or output.multi_label)


def _source(reader: Reader) -> dict:
    return {"layer": reader.network.layer_name, "influence": reader.provider.name}
