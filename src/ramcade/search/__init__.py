"""Finding a way through a game by search over save states."""
