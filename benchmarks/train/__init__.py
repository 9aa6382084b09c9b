"""Training the weights that ship with focuskit."""
