"""`focuskit attack`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from focuskit.cli import options, outputs
from focuskit.support.errors import FocuskitError

_VIEWS = 200
_ATTACKS = (
    "pgd, pgd-add, shape-invariant, shape-invariant-query, ifgm, minimal, smooth, gen3d-add, gen3d-pert, advpc, "
    "drop, knn, geoa3, in-focus, or none to score saved clouds."
)
_DEFENSES = (
    "refocus, refocus:600, policy, srs, sor, median-or, lpf, dup-net, at, focus-at, gvg, pagn, causalpc or label-only; "
    "any edit or policy; your own as MODULE:NAME; or a chain, such as sor+at."
)


def command(
    *,
    model: options.Model = "default",
    data: options.Data,
    attack: Annotated[str, Option(metavar="NAME", help=_ATTACKS)],
    defense: Annotated[str, Option(metavar="NAME", help=_DEFENSES)] = "none",
    adaptive: Annotated[bool, Option("--adaptive", help="Let the attacker know the defense.")] = False,
    targeted: Annotated[bool, Option("--targeted", help="Aim each cloud at a random other class.")] = False,
    setting: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a setting of the attack; may be repeated.")
    ] = None,
    surrogate: Annotated[str | None, Option(metavar="M", help="Take gradients from this model instead.")] = None,
    draws: Annotated[int, Option(min=1, metavar="N", help="Average a random defense over N draws.")] = 10,
    fit_steps: Annotated[int, Option(min=0, metavar="N", help="Fit a trained defense on N batches.")] = 300,
    upsampler: Annotated[Path | None, Option(metavar="FILE", help="PU-Net weights for dup-net and causalpc.")] = None,
    limit: options.Limit = None,
    layer: options.Layer = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Write the adversarial clouds as .h5, for --data.")
    ] = None,
    json: options.Json = None,
    html: outputs.Html = None,
    csv: outputs.Csv = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Attack a point-cloud model, with or without a defense.

    A run that is cut short goes on from its last batch when the same command is given again.
    """
    from focuskit.loading import open_model
    from focuskit_pointcloud.attacks.run import run_attack
    from focuskit_pointcloud.attacks.terminal import print_attack

    faulty = [each for each in setting or () if "=" not in each]
    if faulty:
        raise FocuskitError(f"cannot read --set {faulty[0]!r}; expected NAME=VALUE")
    outputs.check_apart(filter(None, (model, data, surrogate, upsampler)), save=save, json=json, html=html, csv=csv)
    opened = open_model(model, device, layer)
    result = run_attack(
        opened,
        data,
        attack=attack,
        defense=defense,
        settings=dict(each.split("=", 1) for each in setting or ()),
        adaptive=adaptive,
        targeted=targeted,
        surrogate=surrogate,
        draws=draws,
        fit_steps=fit_steps,
        upsampler=upsampler,
        limit=limit,
        save=save,
        views=_VIEWS if html else 0,
        seed=seed,
    )
    outputs.write(result, json, html, csv)
    print_attack(result)
