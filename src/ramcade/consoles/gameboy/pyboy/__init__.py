"""PyBoy, for what was stored on it: its runs and recordings play on it, and its save states are converted."""
