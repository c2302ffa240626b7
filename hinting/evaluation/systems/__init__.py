"""Systems that are scored but not trained: baselines and outside systems."""
