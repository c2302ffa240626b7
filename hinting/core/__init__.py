"""Data types, errors, configuration and file utilities shared by all other packages."""
