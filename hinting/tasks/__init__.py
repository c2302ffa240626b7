"""Tasks: each defines its parts, its relations, and the text of its inputs and outputs."""
