"""The backend for console games, with its observations and novelty rewards."""
