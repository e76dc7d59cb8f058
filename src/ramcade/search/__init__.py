"""Go-Explore: finding a winning trajectory by search over save states."""
