"""Adversarial attacks on point-cloud classifiers. `focuskit_pointcloud.attacks.run` evaluates them."""

from typing import Any

from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose
from focuskit_pointcloud.attacks.advpc import AdvPC
from focuskit_pointcloud.attacks.base import Attack, Crafted, NoAttack, Outcome
from focuskit_pointcloud.attacks.drop import Drop
from focuskit_pointcloud.attacks.gen3d import Gen3DAdd, Gen3DPert
from focuskit_pointcloud.attacks.geoa3 import GeoA3
from focuskit_pointcloud.attacks.ifgm import IFGM, Smooth
from focuskit_pointcloud.attacks.in_focus import InFocus
from focuskit_pointcloud.attacks.knn import KNN
from focuskit_pointcloud.attacks.minimal import Minimal
from focuskit_pointcloud.attacks.pgd import PGD, PGDAdd
from focuskit_pointcloud.attacks.query import ShapeInvariantQuery
from focuskit_pointcloud.attacks.shape_invariant import ShapeInvariant
from focuskit_pointcloud.attacks.task import Task

__all__ = [
    "ATTACKS", "IFGM", "KNN", "PGD", "AdvPC", "Attack", "Crafted", "Drop", "Gen3DAdd", "Gen3DPert", "GeoA3",
    "InFocus", "Minimal", "NoAttack", "Outcome", "PGDAdd", "ShapeInvariant", "ShapeInvariantQuery", "Smooth", "Task",
    "build_attack",
]  # fmt: skip

_KINDS: tuple[type[Attack], ...] = (
    PGD, PGDAdd, ShapeInvariant, IFGM, Minimal, Smooth, Gen3DAdd, Gen3DPert, AdvPC, Drop, KNN, GeoA3,
    InFocus, ShapeInvariantQuery, NoAttack,
)  # fmt: skip
ATTACKS = {kind.name: kind for kind in _KINDS}


def build_attack(name: str, /, **settings: Any) -> Attack:
    """The attack of that name, with these changes to its settings."""
    kind = choose("attack", name, ATTACKS)
    unknown = settings.keys() - kind.model_fields.keys()
    if unknown:
        raise FocuskitError(f"{name} has no setting {min(unknown)!r}; choose from {', '.join(kind.model_fields)}")
    return kind(**settings)
