"""`focuskit export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from focuskit.cli import options


def command(
    *,
    model: options.Model = "default",
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    points: Annotated[
        int | None, Option(min=1, metavar="N", help="Points in each cloud. [default: the model's, usually 1024]")
    ] = None,
    influence: options.Influence = None,
    policy: options.Policy = None,
    false_alarm: options.FalseAlarm = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
) -> None:
    """Write a point-cloud model as one ONNX file.

    The file also flags and refocuses its input, and runs without torch.
    """
    from focuskit_pointcloud.exporting import export

    rule = options.rule(false_alarm, alpha, beta)
    metadata = export(model, out, influence=influence, policy=policy, rule=rule, points=points)
    convention = metadata["convention"]
    shape = f"(B, {convention['points']}, {3 + convention.get('channels', 0)})"
    print(f"Wrote {out}, with the influence {metadata['influence']} and the policy {metadata['policy']}.")
    print(
        f"  input: points {shape}, float32, with {convention['up']} up and normalisation {convention['normalisation']}"
    )
    print("  outputs: logits, focus, flagged")
    for note in metadata["notes"]:
        print(f"  {note}")
