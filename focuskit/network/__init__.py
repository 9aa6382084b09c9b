"""Running a module that focuskit did not write, and reading its layers and weights."""

from focuskit.network.adapter import Network

__all__ = ["Network"]
