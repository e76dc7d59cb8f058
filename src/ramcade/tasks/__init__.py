"""Tasks: a game with every choice about how it is played, as stored and as resolved; starts; and recordings."""
