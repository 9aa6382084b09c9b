"""`focuskit predict`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from focuskit.cli import options, outputs
from focuskit.support.errors import FocuskitError

Up = Annotated[
    Literal["x", "y", "z", "-x", "-y", "-z"] | None,
    Option(help="The axis that points up in a point cloud. [default: the checkpoint's or the format's, else found]"),
]


class Finding(StrEnum):
    """What `--fail-on` can watch for."""

    over = "over"
    under = "under"
    flagged = "flagged"
    changed = "changed"


def command(
    files: Annotated[list[Path], Argument(metavar="FILE...", readable=False, help="Files of the model's modality.")],
    *,
    model: options.Model = "default",
    up: Up = None,
    influence: options.Influence = None,
    policy: options.Policy = None,
    layer: options.Layer = None,
    false_alarm: options.FalseAlarm = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
    fail_on: Annotated[
        list[Finding] | None,
        Option(help="Exit with status 3 on this verdict, a flag or a changed class; may be repeated."),
    ] = None,
    max_flagged: Annotated[
        float | None, Option(min=0, max=1, metavar="RATE", help="Exit with status 3 if more files are flagged.")
    ] = None,
    json: options.Json = None,
    html: outputs.Html = None,
    csv: outputs.Csv = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Class, flag and what refocusing changes, for each file."""
    from focuskit.loading import open_model
    from focuskit.predict import predict
    from focuskit.report.terminal import print_prediction

    outputs.check_apart([*files, model], json=json, html=html, csv=csv)
    rule, watched = options.rule(false_alarm, alpha, beta), set(fail_on or ())
    opened = open_model(model, device, layer)
    if (watched - {Finding.changed} or max_flagged is not None) and opened.refocuser(influence).profile is None:
        raise FocuskitError(
            "--fail-on or --max-flagged needs a focus profile for this influence; run `focuskit calibrate`"
        )
    reading: dict = {"up": up} if up else {}
    result = predict(
        files, opened, influence=influence, policy=policy, rule=rule, seed=seed, views=bool(html), **reading
    )
    outputs.write(result, json, html, csv)
    if result.network:
        print(result.network)
    for prediction in result.predictions:
        print_prediction(prediction)
    for failure in result.failures:
        print(f"error: {failure.error}", file=sys.stderr)
    if result.failures:
        raise Exit(1)
    for each in result.predictions:
        if watched & {each.verdict, "flagged" if each.flagged else None, "changed" if each.changed else None}:
            raise Exit(3)
    flagged = sum(bool(each.flagged) for each in result.predictions)
    if max_flagged is not None and not flagged / len(result.predictions) <= max_flagged:
        print(f"failed: {flagged:,} of {len(result.predictions):,} files are flagged", file=sys.stderr)
        raise Exit(3)
