"""Audio for focuskit: an element is a frame of 16 ms."""
