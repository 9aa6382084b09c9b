"""The error raised for input that focuskit cannot use."""


class FocuskitError(ValueError):
    """Bad input. The message is one line that names the cause."""
