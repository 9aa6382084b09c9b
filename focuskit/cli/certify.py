"""`focuskit certify`."""

import math
from typing import Annotated

from typer import Option

from focuskit.cli import options, outputs

_MOST_ROWS = 12


def command(
    *,
    model: options.Model,
    data: options.Data,
    size: Annotated[
        int | None, Option(min=1, metavar="K", help="The elements in each subset. [default: the model's, or 16]")
    ] = None,
    votes: Annotated[int, Option(min=1, metavar="N", help="The subsets that vote on each sample.")] = 10_000,
    alpha: Annotated[float, Option(metavar="RATE", help="The chance that a certificate is wrong.")] = 1e-4,
    limit: options.Limit = None,
    json: options.Json = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Certify how many elements an attacker may change.

    This is PointGuard's certificate. The model votes on random subsets of each sample, and a clear vote
    cannot be turned by a few added, deleted or moved elements.
    """
    from focuskit.evaluation.certify import certify

    outputs.check_apart([model, data], json=json)
    result = certify(model, data, size=size, votes=votes, alpha=alpha, limit=limit, seed=seed, device=device)
    options.write_json(json, result)
    print(f"{len(result.label):,} samples of {result.data}, {result.votes:,} votes of {result.size} elements each")
    print("changes  certified accuracy (95% interval)")
    for row in result.curve[:: math.ceil(len(result.curve) / _MOST_ROWS)]:
        print(f"{row.changes:7}  {row.accuracy:6.1%} ({row.interval[0]:.1%} to {row.interval[1]:.1%})")
