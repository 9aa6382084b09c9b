"""What calibration tries for each kind of model. Packages add theirs to the entry-point group `focuskit.trials`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points

from focuskit.data.damage import generic_corruptions
from focuskit.data.dataset import Corruption
from focuskit.network import Network
from focuskit.verdict.detector import Detector
from focuskit.verdict.values import Extremes, Values


@dataclass(frozen=True)
class Trials:
    """The candidates for a model, by name, and the damage that they are tried on.

    Attributes:
        influences: providers that read a layer. A model without one is given `saliency`.
        policies: at most one is chosen, of these and of the next two. One step with a gate on focus
            is also tried with the higher of the gates 2 and 3.
        blind_policies: those that hardly depend on the influence, and are tried with the best one only.
        surprise_policies: the same for those that need a detector of surprise.
        additions: steps that are then tried after it, one at a time.
        detectors: those that the kind has beside the standard ones.
    """

    corruptions: Mapping[str, Corruption]
    influences: Sequence[str] = ("argmax", "feature-sum", "surprise")
    policies: Sequence[str] = ("gated:2", "above:2/outlying:3")
    blind_policies: Sequence[str] = ()
    surprise_policies: Sequence[str] = ("flagged/surprising", "flagged/surprising:3", "flagged/surprising/mean")
    additions: Sequence[str] = ()
    detectors: Sequence[Detector] = ()


def trials_for(network: Network) -> Trials:
    """The trials that a package gives for the network's kind, or else generic ones."""
    generic = Trials(generic_corruptions(network.kind, network.width))
    if not network.layers():
        generic = replace(generic, detectors=(Extremes() if network.max_elements is None else Values(),))
    for point in entry_points(group="focuskit.trials", name=network.kind):
        return point.load()(network, generic)
    return generic
