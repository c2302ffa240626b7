"""Loading, saving and configuring models, and converting text to their input tensors."""
