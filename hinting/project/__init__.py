"""A project: its `params.yaml`, stage declarations and fingerprints, creation and upgrade."""
