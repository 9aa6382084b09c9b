"""Influence providers. Packages add theirs to the entry-point group `focuskit.influence`."""

from collections.abc import Callable

from focuskit.influence import gradient
from focuskit.influence.argmax import ArgmaxCount
from focuskit.influence.base import Influence, InfluenceProvider
from focuskit.influence.gradient import Captum
from focuskit.influence.magnitude import FeatureMagnitude
from focuskit.influence.surprise import SurpriseInfluence
from focuskit.support import registry

__all__ = ["PROVIDERS", "ArgmaxCount", "Captum", "FeatureMagnitude", "Influence", "InfluenceProvider", "provider"]

PROVIDERS: dict[str, Callable[..., InfluenceProvider]] = {
    "argmax": ArgmaxCount,
    "feature-sum": FeatureMagnitude,
    "saliency": gradient.saliency,
    "input-x-gradient": gradient.input_x_gradient,
    "integrated-gradients": gradient.integrated_gradients,
    "surprise": SurpriseInfluence,
}


def provider(name: str) -> InfluenceProvider:
    """The provider of that name."""
    return registry.build("influence", name, PROVIDERS, "focuskit.influence")
