"""Comparing systems, revisions and parameter values, from DVC's stored results."""
