"""What a modality supplies to the core, and the models and checkpoints that belong to one."""

from focuskit.modality.base import Modality, Model, installed

__all__ = ["Modality", "Model", "installed"]
