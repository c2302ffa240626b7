"""Inference with a trained model. Inputs are validated before torch is imported."""
