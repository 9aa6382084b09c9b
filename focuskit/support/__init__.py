"""Plumbing that every layer uses: errors, files, names, progress, seeds and processes."""
