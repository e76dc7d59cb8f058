"""Runs: configuration, the training loop, checkpoints and evaluation."""
