"""Batches of emulated machines."""
