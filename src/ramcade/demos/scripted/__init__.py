"""Scripted players for the block world. They may read the world, but act only through its action set."""
