"""Score each network of an EPiC + Refocusing committee alone, and several ways to combine them.

    python -m benchmarks.accuracy.reproduce_members CHECKPOINT [--clouds 300]

Each test cloud is seen clean, and under each corruption at one level, which cycles through the
five. As many training clouds are scored too, to show how well each network fits them. Results are
stored after every five clouds, and the same command goes on from them.
"""

from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.accuracy.reproduce_rows import ROWS
from benchmarks.accuracy.reproduce_table import MEMBERS_FILE
from benchmarks.tables import load, store
from focuskit import open_data, open_model
from focuskit.refocus.filter import keep_least
from focuskit.training.loop import hold_out
from focuskit_pointcloud.methods.epic import MEMBERS

ANCHORS, KEPT = 4, 600


def member_logits(refocuser, batch):
    """Return the policy's own logits, and those that each network gave it, `(B, samples, classes)` by name."""
    members, calls = refocuser.network.module.members, {}

    def listen(name):
        return members[name].head.register_forward_hook(lambda _, __, logits: calls.setdefault(name, []).append(logits))

    hooks = [listen(name) for name in members]
    first = refocuser.read(batch.elements, batch.valid)
    answer = refocuser.policy(refocuser, batch.elements, first)[0]
    for hook in hooks:
        hook.remove()
    logits = {name: torch.cat(calls[name]).unflatten(0, (len(batch), ANCHORS)) for name in MEMBERS}
    # The refocusing network first reads the whole clouds, and then the filtered ones.
    logits["refocus"] = torch.cat(calls["refocus"])[-len(batch) :, None]
    for name, ties in {"nearness": first.tiebreak, "row order": torch.zeros_like(first.tiebreak)}.items():
        kept = keep_least(first.influence, ties, first.mask, KEPT)
        logits[name] = refocuser.classify(batch.elements, kept)[:, None]
    return answer, logits


def combinations(logits):
    """Return class scores `(B, classes)` for each network alone and for each way to combine them."""
    epic = torch.cat([logits[name] for name in MEMBERS], dim=1)

    def joined(name):
        return torch.cat([epic, logits[name].expand(-1, ANCHORS, -1)], dim=1)

    sixteen = joined("refocus")
    return {
        **{f"one {name} sample": logits[name][:, 0] for name in MEMBERS},
        **{f"four {name} samples": logits[name].mean(dim=1) for name in MEMBERS},
        "refocusing alone": logits["refocus"][:, 0],
        "refocusing, ties by nearness": logits["nearness"][:, 0],
        "refocusing, ties by row order": logits["row order"][:, 0],
        "EPiC alone": epic.mean(dim=1),
        "both, 16 logits": sixteen.mean(dim=1),
        "both, 13 logits": sixteen[:, :13].mean(dim=1),
        "both, 16 probabilities": sixteen.softmax(dim=2).mean(dim=1),
        "both, ties by nearness": joined("nearness").mean(dim=1),
        "both, ties by row order": joined("row order").mean(dim=1),
    }


def main(
    checkpoint: str,
    clouds: int = 300,
    data: str = "modelnet40",
    out: Path = ROWS / MEMBERS_FILE,
    device: str = "auto",
):
    model = open_model(checkpoint, device)
    refocuser, dataset = model.refocuser(), open_data(data, model.modality)
    test = dataset.split("test")
    training = hold_out(dataset.split("train"), model.card.recipe)[0]
    training = training[np.random.default_rng(0).permutation(len(training))[:clouds]]
    order = np.random.default_rng(0).permutation(len(test))[:clouds]
    stored = load(out) if out.is_file() else {"recipe": model.card.recipe.model_dump(), "clouds": 0, "right": {}}
    for first in range(stored["clouds"], len(order), 5):
        clean, level = test[order[first : first + 5]], first // 5 % 5 + 1
        sets = {name: dataset.corrupt(clean, name, level, seed=first) for name in dataset.baseline.corruptions}
        for corruption, batch in {"training": training[first : first + 5], "clean": clean, **sets}.items():
            answer, logits = member_logits(refocuser, batch.to(model.network.device))
            scores = combinations(logits)
            assert scores["both, 16 logits"].argmax(dim=1).equal(answer.argmax(dim=1)), "the policy combines otherwise"
            for name, each in scores.items():
                right = stored["right"].setdefault(name, {})
                digits = (each.argmax(dim=1).cpu() == batch.labels).int().tolist()
                right[corruption] = right.get(corruption, "") + "".join(map(str, digits))
        stored["clouds"] += len(clean)
        store(out, stored)


if __name__ == "__main__":
    typer.run(main)
