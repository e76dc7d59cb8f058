"""Batched Gymnasium envs: a console with a game file, or anyone's env."""
