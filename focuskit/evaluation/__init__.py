"""Running a model over a data set, to measure it."""
