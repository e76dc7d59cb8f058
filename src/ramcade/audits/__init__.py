"""The reward audit: plays a game, and looks for ways in which its reward would mislead an agent."""
