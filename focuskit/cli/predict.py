"""`focuskit predict`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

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


_STATES = {"over": "over-focused", "under": "under-focused", "flagged": "flagged", "changed": "changed by refocusing"}


def command(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", readable=False, help="The point clouds, photos, texts or clips.")
    ],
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
        Option(
            help="Exit with status 3 if any file is over- or under-focused, is flagged, or has its class "
            "changed by refocusing; may be repeated."
        ),
    ] = None,
    max_flagged: Annotated[
        float | None, Option(min=0, max=1, metavar="RATE", help="Exit with status 3 if a larger share is flagged.")
    ] = None,
    json: options.Json = None,
    html: outputs.Html = None,
    csv: outputs.Csv = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Classify files, and flag those that look odd.

    For each file, it prints the class, the reasons for a flag, and what refocusing changed.
    """
    from focuskit.loading import open_model
    from focuskit.predict import predict
    from focuskit.report.terminal import print_prediction

    outputs.check_apart([*files, model], json=json, html=html, csv=csv)
    rule = options.rule(false_alarm, alpha, beta)
    watched = set(fail_on or ())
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
    failures = _failed_gates(result.predictions, watched, max_flagged)
    if failures:
        print(*(f"failed: {failure}" for failure in failures), sep="\n", file=sys.stderr)
        raise Exit(3)


def _failed_gates(predictions: list[Any], watched: set[Finding], max_flagged: float | None) -> list[str]:
    """Say which of `--fail-on` and `--max-flagged` the predictions fail."""
    counts = {
        Finding.over: sum(each.verdict == "over" for each in predictions),
        Finding.under: sum(each.verdict == "under" for each in predictions),
        Finding.flagged: sum(bool(each.flagged) for each in predictions),
        Finding.changed: sum(each.changed for each in predictions),
    }
    failed = {finding for finding in watched if counts[finding]}
    if max_flagged is not None and not counts[Finding.flagged] / len(predictions) <= max_flagged:  # NaN fails too
        failed.add(Finding.flagged)
    return [f"{counts[each]:,} of {len(predictions):,} files are {_STATES[each]}" for each in Finding if each in failed]
