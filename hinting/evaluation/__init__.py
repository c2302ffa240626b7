"""Evaluation queries, predictions, metrics and significance tests."""
