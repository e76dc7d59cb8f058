"""Policies: their specification, acting with NumPy, their torch form for learning, and their files."""
