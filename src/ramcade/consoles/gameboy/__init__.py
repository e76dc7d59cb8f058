"""The Game Boy and Game Boy Color."""
