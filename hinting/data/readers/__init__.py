"""One reader for each corpus or file format."""
