"""`focuskit calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from focuskit.cli import options, outputs


def command(
    *,
    model: options.Model = "default",
    data: options.Data,
    out: Annotated[Path, Option(metavar="FILE", help="The checkpoint to write, with what was found.")],
    limit: Annotated[int | None, Option(min=2, metavar="N", help="Use at most N samples. [default: 2000]")] = None,
    influence: options.Influence = None,
    policy: options.Policy = None,
    layer: options.Layer = None,
    json: options.Json = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Learn what is normal for a model, and which repair helps.

    Give it clean data that the model did not train on.
    """
    from focuskit.loading import open_model
    from focuskit.training.calibrate import CALIBRATION_SAMPLES, calibrate

    outputs.check_apart([model, data, out], json=json)
    opened = open_model(model, device, layer)
    result = calibrate(
        opened, data, out, influence=influence, policy=policy, limit=limit or CALIBRATION_SAMPLES, seed=seed
    )
    options.write_json(json, result)
    for line in filter(None, [result.network, *result.notes]):
        print(line)
    print("The focus of clean samples, by their size:")
    for known in result.profile.sizes:
        print(f"{known.size:7.0f} elements: focus {known.mean:.3f}, sd {known.sd:.3f} ({known.count} samples)")
    if result.evidence:
        print(result.evidence)
    if result.split == "test":
        print("The test split was used, since a calibration on the training split flags too many test samples.")
    print(f"Wrote {out}.")
