"""Settings, the training step and loop, checkpoints and logs."""
