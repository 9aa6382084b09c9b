"""Text for focuskit: an element is a token."""
