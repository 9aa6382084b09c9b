"""`focuskit refocus-train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from focuskit.cli import options, outputs

_RECIPE = "[default: the recipe's]"


def command(
    *,
    arch: Annotated[
        str | None, Option(metavar="A", help="The architecture, such as dgcnn. [default: that of --init, or compact]")
    ] = None,
    data: options.Data,
    out: Annotated[Path, Option(metavar="FILE", help="The checkpoint to write.")],
    epochs: Annotated[int | None, Option(min=0, metavar="N", help=f"Passes over the data. {_RECIPE}")] = None,
    limit: options.Limit = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    plain: Annotated[bool, Option("--plain", help="Train without refocusing.")] = False,
    init: Annotated[str | None, Option(metavar="M", help="Start from this model, even with other classes.")] = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="A schedule and methods, such as paper+epic+wolfmix.")
    ] = None,
    step: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"What is done to each batch; may be repeated. {_RECIPE}")
    ] = None,
    batch_size: Annotated[int | None, Option(min=1, metavar="N", help=f"Samples a batch. {_RECIPE}")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help=f"The highest rate. {_RECIPE}")] = None,
    influence: options.Influence = None,
    policy: options.Policy = None,
    json: options.Json = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Train a model, or teach one new classes, and calibrate it."""
    from focuskit.training.job import refocus_train
    from focuskit.training.loop import Epoch

    def print_epoch(epoch: Epoch) -> None:
        step = f"epoch {epoch.number}" if epoch.number else "new last layer"
        print(
            f"{step}: loss {epoch.loss:.4f}, validation loss {epoch.validation_loss:.4f}, "
            f"accuracy {epoch.validation_accuracy:.1%}",
            flush=True,
        )

    outputs.check_apart([data, out, init or out], json=json)
    training = refocus_train(
        arch or (None if init else "compact"),
        data,
        out,
        recipe=recipe,
        plain=plain,
        init=init,
        limit=limit,
        resume=resume,
        device=device,
        on_epoch=print_epoch,
        epochs=epochs,
        steps=step,
        batch_size=batch_size,
        learning_rate=learning_rate,
        influence=influence,
        policy=policy,
        seed=seed,
    )
    options.write_json(json, training)
    for note in training.notes:
        print(f"note: {note}")
    kept = f"the weights of epoch {training.best.number}" if training.best.number else "a new last layer"
    print(f"Wrote {out} with {kept}.")
