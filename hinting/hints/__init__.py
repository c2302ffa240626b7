"""Hint augmentation: sampling hints for training examples, and transforming their words."""
