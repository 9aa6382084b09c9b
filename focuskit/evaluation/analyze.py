"""Running a model over a data set's clean and corrupted test samples."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from focuskit.data.damage import within
from focuskit.data.dataset import Corruption, Dataset
from focuskit.data.samples import Samples, sample_indices
from focuskit.evaluation.examples import view_of
from focuskit.evaluation.sets import run_set
from focuskit.evaluation.subject import Subject, open_subject
from focuskit.influence import InfluenceProvider
from focuskit.modality import Model
from focuskit.refocus.calibration import with_profile
from focuskit.refocus.policies import PolicyLike
from focuskit.refocus.presets import Auto
from focuskit.results.analysis import CLEAN, Analysis, Example, SetResult
from focuskit.results.summary import corruption_rows, step_gains, summarise
from focuskit.support.distributed import shared_map
from focuskit.support.errors import FocuskitError
from focuskit.support.parts import import_name
from focuskit.support.registry import choose
from focuskit.support.seeding import seeded
from focuskit.verdict.rules import Rule
from focuskit.view import MOST_BYTES

EXAMPLES = 16
_CALIBRATION_RANGE = 64, 512  # training samples for a missing profile: as many as are judged, within these


def analyze(
    model: Subject,
    data: Any,
    *,
    limit: int | None = None,
    corruptions: Sequence[str | Corruption] | Mapping[str, Corruption] | None = None,
    influence: str | InfluenceProvider | None = None,
    policy: PolicyLike | None = None,
    rule: Rule | None = None,
    examples: int = EXAMPLES,
    seed: int = 0,
    device: str = "auto",
) -> Analysis:
    """Measure accuracy, focus and flags on the clean test data and under each corruption, before and after refocusing.

    A model that is not calibrated for the influence is first calibrated on the data's training split,
    or on half of the data that is given in memory. The caller's own model and refocuser stay as they are.

    Args:
        model: a name, a path, an opened model, a `Refocuser` or a module.
        data: a name, a path or a `Dataset`, or in memory whatever `Refocuser.calibrate` takes. Without
            labels, the model's answers on the clean samples count as right.
        limit: use only this many test samples. The seed chooses them, and every set has the same ones.
        corruptions: those to apply instead of the data's own. Each is a name, or a function that takes
            `Samples`, a level and a NumPy generator and gives `Samples`.
        examples: keep views of up to this many of each set's worst samples for the report, 10 MB in all.
    """
    model, refocuser, data = open_subject(model, data, influence, policy, rule, device)
    data, names = _with_corruptions(data, corruptions)
    test = data.split("test")
    indices = sample_indices(len(test), limit, seed)
    if refocuser.profile is None:
        least, most = _CALIBRATION_RANGE
        held_out = model.held_out(data).sample(min(max(len(indices), least), most), seed)
        shares, detectors = model.modality.calibration_shares, model.modality.detectors
        if refocuser.judge.panel is None or isinstance(refocuser.policy, Auto):
            refocuser.calibrate(held_out, shares, seed, corruptions=model.trial_damage(data), detectors=detectors)
        else:
            refocuser.judge = with_profile(refocuser, held_out, shares, seed)
    assert refocuser.profile is not None
    wanted = [(CLEAN, 0), *((name, level) for name in names for level in data.levels)]

    def run(number: int) -> SetResult:
        name, level = wanted[number]
        samples = test.sample(limit, seed) if name == CLEAN else data.corrupted(name, level, seed, limit)
        samples = model.relabelled(within(samples, refocuser.network.max_elements), data)
        with seeded(refocuser.network.device, seed, number), refocuser.network.running(seed):
            result, worst = run_set(refocuser, samples, name, level, examples)
        result.examples = _examples(model, samples, worst, MOST_BYTES // len(wanted))
        return result

    sets = shared_map(run, range(len(wanted)), "analysing")
    return Analysis(
        model=model.name,
        modality=model.modality.name,
        data=data.title,
        classes=model.card.classes,
        influence=refocuser.provider.name,
        policy=refocuser.policy.name,
        rule=refocuser.rule,
        seed=seed,
        samples=sum(len(each.label) for each in sets),
        baseline=data.baseline,
        plain=summarise(sets, "plain", data.baseline),
        refocused=summarise(sets, "refocused", data.baseline),
        corruptions=corruption_rows(sets, data.baseline),
        steps=step_gains(sets, data.baseline),
        notes=list(data.notes),
        network=model.described(refocuser),
        published=model.modality.published.get(data.baseline.name, {}) if data.baseline else {},
        profile=refocuser.profile,
        indices=indices.tolist(),
        sets=sets,
    )


def _with_corruptions(
    data: Dataset, given: Sequence[str | Corruption] | Mapping[str, Corruption] | None
) -> tuple[Dataset, list[str]]:
    """The data with any of the caller's own corruptions, and the names of those to run."""
    given = data.suite if given is None else given
    if isinstance(given, Mapping):
        own, names = dict(given), list(given)
    else:
        own = {import_name(each): each for each in given if not isinstance(each, str)}
        names = [each if isinstance(each, str) else import_name(each) for each in given]
    if own.keys() & {CLEAN, *data.suite, *data.corruptions}:
        raise FocuskitError(f"a corruption of your own needs a name that {data.title} does not use")
    data = copy.copy(data)
    data.corruptions = {**data.corruptions, **own}
    for name in names:
        choose("corruption", name, {**dict.fromkeys(data.suite), **data.corruptions})
    return data, list(dict.fromkeys(names))


def _examples(model: Model, samples: Samples, worst: dict[str, Tensor], room: int) -> list[Example]:
    """Views of these samples, while they fit in `room` bytes."""
    examples = []
    for at, row in enumerate(worst["row"].tolist()):
        one = samples[row : row + 1]
        damaged = None if one.damaged is None else one.damaged[0]
        view = view_of(model, one.elements[0], one.valid[0], worst["influence"][at], worst["kept"][at], damaged)
        if "classes" in worst:
            plain, refocused = worst["classes"][at][:, one.valid[0]]
            view = view.segmented(plain, refocused, one.labels[0, one.valid[0]])
        room -= view.size
        if room < 0:
            break
        probabilities = {name: round(worst[name][at].item(), 6) for name in ("plain", "refocused", "truth")}
        examples.append(Example(row=row, view=view, **probabilities))
    return examples
