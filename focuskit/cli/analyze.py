"""`focuskit analyze`."""

from focuskit.cli import options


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
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Accuracy and focus per corruption, plain and refocused."""
    from focuskit.evaluation.analyze import analyze
    from focuskit.loading import open_model
    from focuskit.report.terminal import print_analysis

    rule = options.rule(false_alarm, alpha, beta)
    opened = open_model(model, device, layer)
    analysis = analyze(
        opened, data, limit=limit, corruptions=corruption, influence=influence, policy=policy, rule=rule, seed=seed
    )
    options.write_json(json, analysis)
    print_analysis(analysis)
