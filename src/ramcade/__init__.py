"""Bring a game, get an agent that plays it, in minutes, on a laptop."""

import sys

# `python -m ramcade` puts the working folder first on sys.path, where a downloaded `torch.py` would be imported in
# place of torch. This runs before `__main__`, and before any import that could be shadowed.
if sys.argv[:1] == ["-m"] and not sys.flags.safe_path:
    _main_module = sys.orig_argv[-len(sys.argv)]  # `ramcade`, or joined to its option as in `-mramcade`
    if (_main_module.partition("m")[2] if _main_module.startswith("-") else _main_module) == "ramcade":
        del sys.path[0]

import lazy_loader

from ramcade.envs.registration import register_games

# The public names are listed in __init__.pyi. Each is imported when it is first used, since many are slow to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_games()
