"""`focuskit corrupt`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from focuskit.cli import options, outputs


def command(
    *,
    data: options.Data,
    out: Annotated[Path, Option(metavar="DIR", help="An empty or new folder; it then works as --data.")],
    corruption: options.Corruptions = None,
    limit: options.Limit = None,
    json: options.Json = None,
    seed: options.Seed = 0,
) -> None:
    """Write corrupted copies of a test split."""
    from focuskit.export import corrupt

    outputs.check_apart([data, out], json=json)
    result = corrupt(data, out, corruptions=corruption, limit=limit, seed=seed)
    outputs.check_apart(result.files, json=json)
    options.write_json(json, result)
    print(f"Wrote {len(result.files)} sets of {result.samples_per_set:,} samples from {result.data} to {out}.")
