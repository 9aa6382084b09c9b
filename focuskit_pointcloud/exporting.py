"""A point model with its influence, verdict and policy as one ONNX file."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import focuskit
from focuskit.influence import InfluenceProvider
from focuskit.loading import open_model
from focuskit.modality import Model, measures
from focuskit.modality.base import ModelRefocuser
from focuskit.refocus.policies import PolicyLike
from focuskit.refocus.refocuser import Refocuser
from focuskit.support.errors import FocuskitError, whole
from focuskit.support.files import atomic
from focuskit.support.guard import guard
from focuskit.support.kinds import Kind
from focuskit.verdict.rules import Rule
from focuskit_pointcloud.io.convention import Convention

INPUT = "points"
_FEWEST_POINTS = 32
_MOST_POINTS = 16384  # a graph holds the distances between all pairs of a cloud's points
_PRODUCER = b"\x12\x08focuskit"  # the field that follows the two bytes of an ONNX file's version


def _is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2 + len(_PRODUCER))[2:] == _PRODUCER


EXPORT = Kind("an ONNX file that focuskit wrote", _is_export)


def export(
    model: str | Path | Model | Refocuser,
    out: str | Path,
    *,
    influence: str | InfluenceProvider | None = None,
    policy: PolicyLike | None = None,
    rule: Rule | None = None,
    points: int | None = None,
) -> dict[str, Any]:
    """Write the model as one ONNX file, and give its metadata. The file holds each value of that as JSON.

    Its input `points` is `(B, N, 3)`, float32, in the model's convention. Its outputs are `logits`
    after the policy, `focus` and `flagged`. A part that cannot be exported is named in a `FocuskitError`.

    Args:
        points: `N`. By default it is that of the model's convention, or the most that a `Refocuser` was calibrated on.
    """
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise FocuskitError("exporting needs more packages: pip install 'focuskit[onnx]'")
    out = guard(out, EXPORT, [model], "--out")
    if out.suffix.lower() != ".onnx":
        raise FocuskitError(f"the output's name has to end in .onnx, got {out.name}")
    if isinstance(model, Refocuser):
        refocuser = model.changed(influence, policy, rule)
    else:
        refocuser = open_model(model, "cpu").refocuser(influence, policy, rule)
    if refocuser.profile is None:
        raise FocuskitError(
            f"nothing can be flagged without a profile for {refocuser.provider.name}; run calibrate first"
        )
    if refocuser.network.kind != "points":
        raise FocuskitError("only a model of point clouds can be exported, and this one takes other input")
    stored = refocuser.model.card.convention if isinstance(refocuser, ModelRefocuser) else {}
    size = _usual_size(refocuser) if points is None else points
    least = max(_FEWEST_POINTS, refocuser.network.min_elements)
    if not least <= whole("points", size) <= _MOST_POINTS:
        raise FocuskitError(f"points must be from {least} to {_MOST_POINTS}, got {size}")

    from focuskit.refocus.exporting.graph import exported
    from focuskit.refocus.exporting.network import channels

    trials = _trial_clouds(size, channels(refocuser.network) or 3 + stored.get("channels", 0), Convention.of(stored))
    graph = exported(refocuser, trials, INPUT)
    metadata = _metadata(refocuser, size)
    for key, value in metadata.items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    with atomic(out) as temporary:
        temporary.write_bytes(graph.SerializeToString())
    return metadata


def _usual_size(refocuser: Refocuser) -> int:
    if isinstance(refocuser, ModelRefocuser):
        return Convention.of(refocuser.model.card.convention).points
    panel = refocuser.judge.panel
    return Convention().points if panel is None else round(panel.norms.sizes[-1].exp().item())


def _trial_clouds(size: int, channels: int, convention: Convention) -> Tensor:
    """Ellipsoids and tilted boxes, some of each with stray points, so that the usual edits act on a few."""
    generator = torch.Generator().manual_seed(0)
    directions = torch.randn(8, size, 3, generator=generator)
    clouds = torch.cat(
        [functional.normalize(directions[:4], dim=2), functional.normalize(directions[4:], torch.inf, 2)]
    )
    clouds *= 0.2 + 0.35 * torch.rand(8, 1, 3, generator=generator)
    clouds[4:] = clouds[4:] @ torch.tensor([[0.96, 0.28, 0], [-0.28, 0.96, 0], [0, 0, 1]])
    clouds[::2, ::16] = torch.rand(clouds[::2, ::16].shape, generator=generator) - 0.5
    clouds = clouds * convention.radius + torch.tensor(convention.centre)
    return torch.cat([clouds, torch.rand(8, size, channels - 3, generator=generator)], dim=2)


def _metadata(refocuser: Refocuser, size: int) -> dict[str, Any]:
    """A bare `Refocuser` knows no class names and no convention: its input is like its calibration data."""
    metadata: dict[str, Any] = {"version": focuskit.__version__, "convention": {"points": size}}
    metadata |= {"influence": refocuser.provider.name, "policy": refocuser.policy.name}
    metadata |= {"rule": refocuser.rule.model_dump(), "notes": []}
    if isinstance(refocuser, ModelRefocuser):
        card = refocuser.model.card
        channels = {name: card.convention[name] for name in ("channels", "attributes") if name in card.convention}
        metadata["convention"] = Convention.of(card.convention).stored() | channels | {"points": size}
        metadata["classes"] = card.classes
        if measures.KEY in card.convention:
            metadata["notes"].append("predict also weighs an object's real size, which normalised points do not show")
    return metadata
