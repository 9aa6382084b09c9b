"""The error raised for input that focuskit cannot use, and the check for counts."""


class FocuskitError(ValueError):
    """Bad input. The message is one line that names the cause."""


def whole(name: str, value: float, least: int = 1) -> int:
    """A setting that counts something."""
    if not isinstance(value, int) or value < least:
        raise FocuskitError(f"{name} must be a whole number from {least}, got {value}")
    return value
