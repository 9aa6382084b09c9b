"""`focuskit analyze`."""

import sys
from typing import Annotated

from typer import Exit, Option

from focuskit.cli import options, outputs

_FAILS = "Exit with status 3 if"


def command(
    *,
    model: options.Model = "default",
    data: options.Data,
    limit: options.Limit = None,
    corruption: options.Corruptions = None,
    influence: options.Influence = None,
    policy: options.Policy = None,
    layer: options.Layer = None,
    false_alarm: options.FalseAlarm = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
    json: options.Json = None,
    html: outputs.Html = None,
    csv: outputs.Csv = None,
    examples: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Keep N samples of each set to draw. [default: 16 with --html, else 0]"),
    ] = None,
    min_accuracy: Annotated[
        float | None, Option(min=0, max=1, metavar="RATE", help=f"{_FAILS} refocused clean accuracy is lower.")
    ] = None,
    min_corrupted_accuracy: Annotated[
        float | None, Option(min=0, max=1, metavar="RATE", help=f"{_FAILS} refocused corrupted accuracy is lower.")
    ] = None,
    max_mce: Annotated[
        float | None, Option(min=0, metavar="CE", help=f"{_FAILS} the refocused mean corruption error is higher.")
    ] = None,
    max_flagged: Annotated[
        float | None, Option(min=0, max=1, metavar="RATE", help=f"{_FAILS} a larger share of the clean set is flagged.")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Measure a model on clean and on damaged data.

    For each corruption, it prints the accuracy before and after refocusing, and the share that is flagged.
    """
    from focuskit.evaluation.analyze import EXAMPLES, analyze
    from focuskit.evaluation.limits import Limits
    from focuskit.loading import open_data, open_model
    from focuskit.report.terminal import print_analysis

    outputs.check_apart([model, data], json=json, html=html, csv=csv)
    rule = options.rule(false_alarm, alpha, beta)
    limits = Limits(
        min_accuracy=min_accuracy,
        min_corrupted_accuracy=min_corrupted_accuracy,
        max_mce=max_mce,
        max_flagged=max_flagged,
    )
    opened = open_model(model, device, layer)
    dataset = open_data(data, opened.modality)
    limits.check_measurable(dataset, corruption)
    if examples is None:
        examples = EXAMPLES if html else 0
    analysis = analyze(
        opened,
        dataset,
        limit=limit,
        corruptions=corruption,
        influence=influence,
        policy=policy,
        rule=rule,
        examples=examples,
        seed=seed,
    )
    outputs.write(analysis, json, html, csv)
    print_analysis(analysis)
    failures = limits.failures(analysis)
    if failures:
        print(*(f"failed: {failure}" for failure in failures), sep="\n", file=sys.stderr)
        raise Exit(3)
