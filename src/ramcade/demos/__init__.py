"""Demonstrations: recordings as arrays and as movies."""
