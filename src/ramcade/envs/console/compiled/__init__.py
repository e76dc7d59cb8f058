"""The compiled rollout of a console game.

Each thread claims a few envs, and takes them through a whole rollout with no Python and no barrier:

    observe -> policy -> sample -> sticky actions -> emulate -> rules -> novelty -> endings -> autoreset

It works in place on the arrays of `ConsoleBackend` and `VectorEnv`, whose Python methods do the same job for whatever
is not compiled here. Any edit in this folder costs a recompile.
"""
