"""Tools for working on a game: checking its file, describing files."""
