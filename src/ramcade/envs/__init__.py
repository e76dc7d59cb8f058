"""The vector env, its backends, and what plays, records and replays episodes in it."""
