"""Sweeps: a study file's grids of runs, trained on the local cores or on a Ray cluster."""
