"""The usual out-of-distribution scores, from pytorch-ood, beside focuskit's on the same pass.

They need `pip install --no-deps pytorch-ood` and scikit-learn.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import torch

from focuskit.data.batch import cache_sized

NAMES = ("max-softmax", "energy", "Mahalanobis", "kNN")
_NEIGHBOURS = 5  # pytorch-ood's default of 50 is for 50,000 reference samples


def _detector(module, name):
    """A class of pytorch-ood. Its packages' own `__init__` files import torchvision, which these four do not need."""
    for package in ("pytorch_ood", "pytorch_ood.detector"):
        if package not in sys.modules:
            sys.modules[package] = module_from_spec(find_spec(package))
    return getattr(import_module(f"pytorch_ood.detector.{module}"), name)


def observe(refocuser, samples):
    """Columns with a row for each sample: the refocuser's results, and the input of the model's last linear layer."""
    network, rows, hidden = refocuser.network, [], []
    with network.running():
        last = [layer for layer in network.module.modules() if isinstance(layer, torch.nn.Linear)][-1]
        with last.register_forward_pre_hook(lambda _, inputs: hidden.append(inputs[0])):
            for part in cache_sized(samples.elements):
                batch = samples[part].to(network.device)
                hidden.clear()
                result = refocuser.answer(batch.elements, batch.valid)
                rows.append(
                    {
                        "hidden": hidden[0].unflatten(0, (len(batch), -1)).mean(dim=1),
                        "logits": result.plain_logits,
                        "plain": result.plain_logits.argmax(dim=1) == batch.labels,
                        "refocused": result.logits.argmax(dim=1) == batch.labels,
                        "flagged": result.flagged,
                        "joint": -result.joint_p_value,
                        "focus": -result.p_value,
                    }
                )
    return {name: torch.cat([row[name] for row in rows]).cpu() for name in rows[0]}


class Baselines:
    """The four scores, fitted on the `observe`d columns of clean samples with these labels."""

    def __init__(self, reference, labels):
        classes, labels = labels.unique(return_inverse=True)
        if len(labels) < 5 * len(classes):  # too few for a mean of each class
            labels = torch.zeros_like(labels)
        self.mahalanobis = _detector("mahalanobis", "Mahalanobis")(None).fit_features(reference["hidden"], labels)
        self.knn = _detector("knn", "KNN")(None, k=_NEIGHBOURS).fit_features(reference["hidden"], labels)

    def __call__(self, columns):
        """The columns with the four scores added."""
        scores = (
            _detector("softmax", "MaxSoftmax").score(columns["logits"].double()),
            _detector("energy", "EnergyBased").score(columns["logits"]),
            self.mahalanobis.predict_features(columns["hidden"]),
            self.knn.predict_features(columns["hidden"]),
        )
        return columns | dict(zip(NAMES, scores, strict=True))
