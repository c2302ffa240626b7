"""The plausibility verifier: a linear head on the features of a frozen text encoder."""
