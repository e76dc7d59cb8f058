"""Describing files, and checking game files."""
