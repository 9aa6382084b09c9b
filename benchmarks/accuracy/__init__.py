"""Accuracy, detection and repair."""
