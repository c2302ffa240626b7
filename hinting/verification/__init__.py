"""The plausibility verifier: a linear probe on the features of a frozen text encoder."""
