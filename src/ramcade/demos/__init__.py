"""Demonstrations: recordings, movies, MineRL datasets and scripted players, and the arrays that agents learn from."""
