"""Finding out, by trial runs on the first input, what a module takes, gives and holds."""
