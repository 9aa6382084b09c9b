"""Accuracy, corruption errors and detection, with intervals."""
