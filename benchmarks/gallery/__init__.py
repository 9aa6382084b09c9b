"""Models of other kinds than focuskit's own, on real data, for docs/how-to/gallery.md."""
