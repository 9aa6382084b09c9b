"""Measure, flag and repair over- and under-focus in any network.

Names are imported on first use, so that the command line starts without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from focuskit.data.batch import pad as pad
    from focuskit.data.samples import Samples as Samples
    from focuskit.evaluation.analyze import analyze as analyze
    from focuskit.influence import Influence as Influence
    from focuskit.influence import InfluenceProvider as InfluenceProvider
    from focuskit.loading import open_data as open_data
    from focuskit.loading import open_model as open_model
    from focuskit.modality.recipe import Recipe as Recipe
    from focuskit.network import Network as Network
    from focuskit.refocus.refocuser import Refocuser as Refocuser
    from focuskit.report.runs import open_runs as open_runs
    from focuskit.support.errors import FocuskitError as FocuskitError
    from focuskit.training.calibrate import calibrate as calibrate
    from focuskit.training.job import refocus_train as refocus_train
    from focuskit.training.loop import train as train
    from focuskit.verdict.entropy import focus as focus
    from focuskit.verdict.profile import FocusProfile as FocusProfile
    from focuskit.verdict.rules import CalibratedRule as CalibratedRule
    from focuskit.verdict.rules import SigmaRule as SigmaRule
    from focuskit.verdict.rules import Verdict as Verdict

__version__ = "0.2.0"

_HOMES = {
    "CalibratedRule": "verdict.rules",
    "FocusProfile": "verdict.profile",
    "FocuskitError": "support.errors",
    "Influence": "influence",
    "InfluenceProvider": "influence",
    "Network": "network",
    "Recipe": "modality.recipe",
    "Refocuser": "refocus.refocuser",
    "Samples": "data.samples",
    "SigmaRule": "verdict.rules",
    "Verdict": "verdict.rules",
    "analyze": "evaluation.analyze",
    "calibrate": "training.calibrate",
    "focus": "verdict.entropy",
    "open_data": "loading",
    "open_model": "loading",
    "open_runs": "report.runs",
    "pad": "data.batch",
    "refocus_train": "training.job",
    "train": "training.loop",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'focuskit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"focuskit.{_HOMES[name]}"), name)
