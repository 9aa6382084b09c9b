"""What is recorded of one attacked batch."""

import torch
from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.data.samples import Samples
from focuskit.refocus.refocuser import Refocuser
from focuskit.support.seeding import seeded
from focuskit_pointcloud.attacks.base import Outcome
from focuskit_pointcloud.attacks.result import CloudResult
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.ops.dense import chamfer, hausdorff, length


@torch.no_grad()
def measure(
    victim: Defense,
    detector: Refocuser,
    clean: Samples,
    outcome: Outcome,
    indices: list[int],
    targets: Tensor | None = None,
    seed: int = 0,
) -> list[CloudResult]:
    """A row for each cloud. A random victim's draws depend on `seed` and on nothing the attack did."""
    points, labels, attacked = clean.elements, clean.labels, outcome.points
    with seeded(points.device, seed, 1):
        before = victim.predict(points)
    with seeded(points.device, seed, 1):
        replay = victim.predict(attacked)
    after = replay if outcome.queries is None else outcome.prediction
    columns = {
        "label": labels,
        "target": targets,
        "before": before,
        "after": after,
        "success": after != labels if targets is None else after == targets,
        "replayed": replay != labels if targets is None else replay == targets,
        "queries": outcome.queries,
        "chamfer": chamfer(attacked, points),
        "hausdorff": hausdorff(attacked, points),
        "l2": length(outcome.offsets),
        "moved": (outcome.offsets.norm(dim=2) > 1e-6).sum(dim=1),
        "dropped": torch.full_like(labels, max(points.shape[1] - attacked.shape[1], 0)),
    }
    lists: dict[str, list] = {
        name: [None] * len(clean) if column is None else column.tolist() for name, column in columns.items()
    }
    for when, clouds in (("before", points), ("after", attacked)):
        reading = detector.read(clouds, full_mask(clouds, None))
        judgement = reading.judgement
        assert judgement is not None
        lists[f"focus_{when}"] = reading.focus.tolist()
        lists[f"score_{when}"] = judgement.focus_score.tolist()
        lists[f"verdict_{when}"] = judgement.verdict.tolist()
        lists[f"flagged_{when}"] = judgement.flagged.tolist()
        lists[f"joint_p_value_{when}"] = judgement.joint_p_value.tolist()
        lists["reasons"] = judgement.reasons  # Those of the attacked clouds come last, and stay.
    return [
        CloudResult.model_validate({"index": index, **{name: column[at] for name, column in lists.items()}})
        for at, index in enumerate(indices)
    ]
