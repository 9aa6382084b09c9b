"""The detectors of a point model, and their weights in the joint score."""

from focuskit.network import Network
from focuskit.verdict.detector import Detector
from focuskit.verdict.detectors import Confidence, Energy, Novelty, Surprise
from focuskit_pointcloud.methods.level import LevelPatch
from focuskit_pointcloud.methods.outline import Asymmetry, Proportions
from focuskit_pointcloud.methods.shapeless import Shapeless


def point_detectors(network: Network) -> list[Detector]:
    """The standard detectors with weights that suit points, and those that read the geometry.

    Damage puts one detector far out, so a small weight is enough to flag it. An unknown class is
    only mildly odd, and only in its logits and proportions, so those weigh the most.
    """
    layers, output = network.layers(), network.output
    detectors = [
        *(Surprise(layer, weight=0.1) for layer in layers[:-1] or layers),
        *(Novelty(layer, weight=0.3) for layer in layers[:-1]),
        *(Novelty(layer, weight=0.2) for layer in layers[-1:]),
        LevelPatch(weight=0.6),
        Shapeless(weight=0.3),
        Asymmetry(weight=0.4),
        Proportions(weight=2.0),
    ]
    if output.scale == "logits" and not (output.single or output.multi_label):
        return [*detectors, Confidence(weight=0.1), Energy(weight=2.5)]
    return detectors
