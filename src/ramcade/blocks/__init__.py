"""A first-person block world with MineRL's rules. It knows nothing of rewards or agents."""
