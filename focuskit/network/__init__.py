"""Running a module that focuskit did not write, and reading its layers and weights."""

from focuskit.network.adapter import Network
from focuskit.network.output import Output

__all__ = ["Network", "Output"]
