"""Scripted players for the block world. They may read the world, and act only through its action set."""
