"""A first-person block world with MineRL's rules. It knows nothing of rewards or agents.

`world.Worlds` is the entry point. In compiled functions, `w` is always one `state.World` record.
"""
