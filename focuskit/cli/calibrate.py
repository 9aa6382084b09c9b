"""`focuskit calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from focuskit.cli import options, outputs


def command(
    *,
    model: options.Model = "default",
    data: options.Data,
    out: Annotated[Path, Option(metavar="FILE", help="The checkpoint to write, with the new profile.")],
    limit: Annotated[int | None, Option(min=2, metavar="N", help="Training samples to use. [default: 2000]")] = None,
    influence: options.Influence = None,
    policy: options.Policy = None,
    layer: options.Layer = None,
    json: options.Json = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Fit a model's focus profile on training data."""
    from focuskit.loading import open_model
    from focuskit.training.calibrate import CALIBRATION_SAMPLES, calibrate

    outputs.check_apart([model, data, out], json=json)
    opened = open_model(model, device, layer)
    result = calibrate(
        opened, data, out, influence=influence, policy=policy, limit=limit or CALIBRATION_SAMPLES, seed=seed
    )
    options.write_json(json, result)
    for known in result.profile.sizes:
        print(f"{known.size:7.0f} elements: focus {known.mean:.3f}, sd {known.sd:.3f} ({known.count} samples)")
    print(f"Wrote {out}.")
