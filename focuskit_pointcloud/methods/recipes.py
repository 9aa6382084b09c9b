"""Training recipes for point clouds: a schedule and the paper's methods, joined by `+`."""

from typing import Any

from focuskit.modality.recipe import Recipe
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose
from focuskit_pointcloud.methods import COMMITTEES

_PAPER = Recipe(
    epochs=300,
    batch_size=64,
    optimizer="sgd",
    learning_rate=5e-4,
    weight_decay=1e-4,
    warmup=0,
    smoothing=0.2,
    steps=("scale-shift", "refocus"),
    influence="argmax",
    policy="adaptive",
)
RECIPES = {
    "default": Recipe(
        epochs=30,
        steps=("scale-shift", "refocus-mixed"),
        training_influence="argmax",
        influence="votes-off-surface",
        policy="upright:2",
    ),
    "paper": _PAPER,
    "paper-code": _PAPER.model_copy(update={"learning_rate": 5e-3}),
    "hardened": Recipe(
        epochs=100,
        batch_size=128,
        learning_rate=4e-3,
        smoothing=0.1,
        steps=("scale-shift", "thin", "pgd"),
        influence="votes-off-surface",
        policy="none",
        keep="last",
    ),
}
_WOLFMIX_EPOCHS = {"paper": 500, "paper-code": 600}
_EPIC_ANCHORS = 4  # its authors take one step for each anchor of a batch; here each is an epoch

# The last training steps of each method, and the policy that goes with them.
METHODS = {
    "vanilla": ((), "none"),
    "refocusing": (("refocus",), "adaptive"),
    "fixed": (("refocus-fixed:600",), "fixed:600"),
    "most": (("refocus-most:600",), "most:600"),
    "feature-space": (("refocus-features:600",), "none"),
    "epic": (("epic",), "epic"),
    "epic+refocusing": (("epic-refocus",), "epic-refocus"),
    "pointguard": (("subset:16",), "pointguard"),
}


def compose(name: str) -> Recipe:
    """The recipe of a name such as `paper`, `epic` or `paper+epic+refocusing+wolfmix`, in any order."""
    parts = set(name.split("+"))
    for part in sorted(parts):
        choose("recipe", part, dict.fromkeys([*RECIPES, *METHODS, "wolfmix"]))
    schedule = "+".join(sorted(parts & RECIPES.keys())) or "default"
    method = "+".join(sorted(parts & METHODS.keys()))
    if schedule not in RECIPES or (method and method not in METHODS):
        raise FocuskitError(f"{name} names two schedules or two methods; only epic and refocusing combine")
    if schedule == "hardened" and method:
        raise FocuskitError(f"hardened does not combine with {method}, which would replace its adversarial training")
    recipe, mixing = RECIPES[schedule], ("pointwolf", "rsmix") if "wolfmix" in parts else ()
    last, policy = METHODS.get(method, (recipe.steps[1:], recipe.policy))
    changes: dict[str, Any] = {
        "steps": (recipe.steps[0], *mixing, *last),
        "policy": policy,
        "influence": "argmax" if method else recipe.influence,
        "epochs": _WOLFMIX_EPOCHS.get(schedule, recipe.epochs) if mixing else recipe.epochs,
    }
    if policy in COMMITTEES and recipe.optimizer == "sgd":
        # The loss is a mean over members, so each gets that share of the gradient it would get alone.
        members = len(COMMITTEES[policy])
        changes |= {"learning_rate": recipe.learning_rate * members, "weight_decay": recipe.weight_decay / members}
        changes["epochs"] *= _EPIC_ANCHORS
    return recipe.model_copy(update=changes)
