"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from focuskit.support.errors import FocuskitError
from focuskit.support.files import write_text

Model = Annotated[
    str, Option(metavar="M", help="A shipped model, a checkpoint, or your own module:factory[,weights=FILE].")
]
Layer = Annotated[str | None, Option(metavar="NAME", help="The layer to read features at. By default it is found.")]
Data = Annotated[str, Option(metavar="D", help="A data set's name (see `focuskit data list`) or path.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Use only N samples of each set, chosen by --seed.")]
Influence = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How to measure what each element counts for, such as argmax, surprise, saliency or your own "
        "module:name. By default it is the model's.",
    ),
]
Policy = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How to repair an input, such as none, gated, flagged/sor or your own module:name. "
        "By default it is the model's.",
    ),
]
Corruptions = Annotated[
    list[str] | None,
    Option("--corruption", metavar="NAME", help="Use this corruption, not the data's own; may be repeated."),
]
FalseAlarm = Annotated[float | None, Option(metavar="RATE", help="The share of clean inputs to flag. [default: 0.05]")]
Alpha = Annotated[
    float | None, Option(metavar="SD", help="Call focus high from this many standard deviations above the clean mean.")
]
Beta = Annotated[
    float | None, Option(metavar="SD", help="Call focus low from this many standard deviations below the clean mean.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The seed of every random choice.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda, cuda:1, or auto for a GPU if there is one.")]
Json = Annotated[Path | None, Option("--json", metavar="FILE", help="Write the result as JSON.")]


def rule(false_alarm: float | None, alpha: float | None, beta: float | None) -> Any:
    """The rule that `--false-alarm`, or `--alpha` and `--beta`, ask for."""
    from focuskit.verdict.rules import CalibratedRule, SigmaRule

    sigmas = {name: value for name, value in (("alpha", alpha), ("beta", beta)) if value is not None}
    if sigmas:
        if false_alarm is not None:
            raise FocuskitError("--false-alarm and --alpha/--beta are different rules; give one of them")
        return SigmaRule(**sigmas)
    return CalibratedRule() if false_alarm is None else CalibratedRule(false_alarm=false_alarm)


def write_json(path: Path | None, result: Any) -> None:
    """Write the result, if `--json` asked for it."""
    if path is not None:
        write_text(path, result.model_dump_json() + "\n")
