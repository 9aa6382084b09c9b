"""Corruption errors on the official ModelNet-C, for reports to show beside a run's own.

From Table 6 of the Refocusing paper (arXiv:2308.05525v3), trained without augmentation. The table
gives accuracies in its plain Refocusing rows; they reproduce its mCE once converted.
"""

from focuskit.results.metrics import corruption_error
from focuskit_pointcloud.data.base import PUBLISHED_DGCNN

_COLUMNS = ("scale", "jitter", "dropout_global", "dropout_local", "add_global", "add_local", "rotate")


def _errors(*errors: float) -> dict[str, float]:
    return dict(zip(_COLUMNS, errors, strict=True))


def _from_accuracies(*accuracies: float) -> dict[str, float]:
    return _errors(*corruption_error(accuracies, [PUBLISHED_DGCNN.corruptions[name] for name in _COLUMNS]).tolist())


PUBLISHED = {
    PUBLISHED_DGCNN.name: {
        "GDANet": _errors(0.830, 0.839, 0.794, 0.894, 0.871, 1.036, 0.981),
        "RPC": _errors(0.840, 0.892, 0.492, 0.797, 0.929, 1.011, 1.079),
        "DGCNN + Refocusing": _from_accuracies(0.896, 0.868, 0.891, 0.820, 0.902, 0.829, 0.779),
        "DGCNN + EPiC & Refocusing": _errors(0.957, 0.494, 0.335, 0.522, 0.258, 0.382, 0.949),
    }
}
