"""Batches, labelled samples, data sets and where they come from."""
