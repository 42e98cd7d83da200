"""One way to open, read and write files."""
