"""Drawing a report: as a page, as figure and table files, and on the terminal."""
