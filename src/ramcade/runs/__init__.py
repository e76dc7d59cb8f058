"""Runs: training, checkpoints and evaluation."""
