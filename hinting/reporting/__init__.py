"""The Markdown report, its figures, and the comparison of two revisions."""
