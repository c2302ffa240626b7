"""Knowledge graphs of a story, and their files and pictures."""
