"""Images for focuskit: an element is a square patch."""
