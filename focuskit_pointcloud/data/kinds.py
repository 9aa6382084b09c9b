"""Telling kinds of point-cloud file apart."""

from pathlib import Path

from focuskit.support.errors import FocuskitError
from focuskit.support.kinds import Kind
from focuskit_pointcloud import io
from focuskit_pointcloud.data.adversarial import Adversarial


def reads_as_scan(path: Path) -> bool:
    """Whether the file reads as one point cloud."""
    try:
        io.read(path)
    except FocuskitError:
        return False
    return True


def _is_saved_attack(path: Path) -> bool:
    try:
        return Adversarial.holds(path)
    except FocuskitError:
        return False


SAVED_ATTACK = Kind("a file of `focuskit attack --save`", _is_saved_attack)
