"""Making envs from a game's name."""

from typing import Any

import numpy as np

from ramcade.envs.adapter import GymnasiumEnv
from ramcade.envs.approval import approve_named
from ramcade.envs.base import Env
from ramcade.envs.blocks import BlockEnv
from ramcade.envs.console import ConsoleEnv
from ramcade.envs.opening import refuse_bare_arguments
from ramcade.envs.random_play import random_play
from ramcade.envs.single import SingleEnv
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.games.task import Task, env_gathered

MAX_ENVS = 65_536
LIMITS = ("patience", "max_frames")
"""The choices for which None is a value: no limit."""


def make(game: PathLike, *, render_mode: str | None = None, **choices: Any) -> SingleEnv:
    """One `gymnasium.Env`. The choices are `start`, `obs`, `actions`, `reward`, `frame_skip`, `stack`, `rom` and the
    other fields of a Task."""
    return SingleEnv(make_vec(game, 1, render_mode=render_mode, **choices))


def make_vec(
    game: PathLike, num_envs: int = 1, *, threads: int | None = None, render_mode: str | None = None, **choices: Any
) -> Env:
    """A `VectorEnv` with same-step autoreset. It takes the choices of `make`."""
    approve_named(game)
    given = env_gathered(explicit(choices))
    refuse_bare_arguments(Task.parse({"game": game}, ""), [key for key in given if key not in Task.model_fields])
    return open_env(Task.parse({"game": game, **given}, ""), num_envs, threads, render_mode)


def explicit(choices: dict[str, Any]) -> dict[str, Any]:
    """Return the choices without those fields of a Task for which None means "not given". Other keys keep a None."""
    optional = Task.model_fields.keys() - LIMITS
    return {key: value for key, value in choices.items() if value is not None or key not in optional}


def open_env(
    task: Task, count: int, threads: int | None = None, render_mode: str | None = None, *, allow_fewer: bool = False
) -> Env:
    """Return a batch of `count` envs. With `allow_fewer`, a Gymnasium env that limits its instances gives fewer."""
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_ENVS:
        raise RamcadeError(f"The number of envs must be from 1 to {MAX_ENVS:,}, not {count!r}.")
    task = task.settled()
    if task.in_blocks:
        return BlockEnv(task, count, threads, render_mode)
    if not task.on_console:
        return GymnasiumEnv(task, count, render_mode, allow_fewer)
    if "active" in task.obs and task.active is None:
        task = task.but(active=random_play(task, threads).changed)
    return ConsoleEnv(task, count, threads, render_mode)
