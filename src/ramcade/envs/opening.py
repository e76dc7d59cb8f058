"""Making one Gymnasium env from its id and arguments, with a clear word for each way that can fail."""

import inspect
import math
import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, load_env_creator, parse_env_id

from ramcade.consoles.base import Bytes
from ramcade.envs.approval import ATARI_MODULE, check_approved, import_approved
from ramcade.envs.toys import check_repeatable
from ramcade.errors import RamcadeError, missing_extra, unknown
from ramcade.games.task import Task

STEP_LIMIT = 10_000
"""For an env that has none of its own, so that every episode ends."""
MAX_COMBINATIONS = 4096

_NO_PICTURE = "draws no picture: it has no 'rgb_array' render mode. `eval --trace` shows an episode as text."


def open_gymnasium(task: Task, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    """The env, with a step limit and with Discrete actions."""
    arguments: dict[str, Any] = {"disable_env_checker": True} | task.env
    arguments |= {"render_mode": render_mode} if render_mode else {}
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or SDL prints an error, though it draws all the same
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            _check_arguments(task, _find(task), render_mode)
            env = gymnasium.make(task.game, **arguments)
    except (gymnasium.error.Error, ImportError) as error:
        raise RamcadeError(f"Gymnasium cannot make {task.game}: {error}") from error
    except (TypeError, ValueError, LookupError, AssertionError) as error:
        cause = f"{type(error).__name__}: {str(error).partition(' was raised from')[0]}"
        raise RamcadeError(f"{task.game} refuses the arguments {task.env} ({cause}). Check each env.NAME.") from error
    check_repeatable(env)
    if not (env.spec and env.spec.max_episode_steps):
        env = gymnasium.wrappers.TimeLimit(env, STEP_LIMIT)
    return env if isinstance(env.action_space, spaces.Discrete) else Combinations(env, task.game)


def refuse_bare_arguments(task: Task, strangers: Iterable[str]) -> None:
    """Of the settings that ramcade does not know, say so if one is an argument of the task's Gymnasium env."""
    for name in strangers if task.in_gymnasium else ():
        with suppress(gymnasium.error.Error, ImportError):
            if name in (*_parameters(_find(task)), "max_episode_steps"):
                raise RamcadeError(
                    f"{name} is an argument of {task.game} itself. Write --set env.{name}=VALUE, or in Python, "
                    f"env={{{name!r}: VALUE}}."
                )


class Combinations(gymnasium.ActionWrapper[Any, Any, Any]):
    """Several choices at once, as one choice among all their combinations."""

    def __init__(self, env: gymnasium.Env[Any, Any], name: str) -> None:
        super().__init__(env)
        space = env.action_space
        if isinstance(space, spaces.MultiDiscrete):
            ranges = [range(first, first + n) for first, n in zip(space.start.flat, space.nvec.flat, strict=True)]
        elif isinstance(space, spaces.MultiBinary):
            ranges = [range(2)] * math.prod(space.shape)
        else:
            kind = "continuous" if isinstance(space, spaces.Box) else "compound"
            raise RamcadeError(
                f"{name} has {kind} actions, {space}, and ramcade's agents choose one action from a list. "
                "Use an env with discrete actions, or register one that wraps this one."
            )
        if (count := math.prod(map(len, ranges))) > MAX_COMBINATIONS:
            raise RamcadeError(
                f"The actions of {name} combine in {count:,} ways, and an agent may have {MAX_COMBINATIONS:,}. "
                "Register an env that wraps this one with a shorter list."
            )
        self.combinations = list(product(*ranges))
        self.action_space = spaces.Discrete(count)

    def action(self, action: Any) -> Any:
        inner = self.env.action_space
        return np.array(self.combinations[action], inner.dtype).reshape(inner.shape or ())


def draw(env: gymnasium.Env[Any, Any]) -> Bytes:
    try:
        picture = env.render()
    except gymnasium.error.DependencyNotInstalled as error:
        if "pygame" in str(error):
            raise missing_extra("toys", "Drawing this env") from error
        raise RamcadeError(f"Cannot draw this env: {error}") from error
    if not isinstance(picture, np.ndarray):
        raise RamcadeError(f"This env {_NO_PICTURE}")
    return picture


def _find(task: Task) -> EnvSpec:
    """Import the module that the task's id names, if the user has approved it, and return the id's spec."""
    game = task.game
    module, _, name = game.rpartition(":")
    if module.endswith(".py"):
        raise RamcadeError(f"An id names a module, not a file. Write {module.removesuffix('.py')}:{name}.")
    if name.startswith("ALE/") and not module:
        module = ATARI_MODULE
    check_approved(task)
    try:
        if module:
            import_approved(module)
        return gymnasium.spec(name)
    except ModuleNotFoundError as error:
        if error.name == ATARI_MODULE:
            raise missing_extra("atari", game) from error
        raise RamcadeError(
            f"{game} needs the module {error.name}. Install it, or add its folder to PYTHONPATH."
        ) from error
    except gymnasium.error.DeprecatedEnv:
        namespace, stem, _ = parse_env_id(name)
        successor = game.removesuffix(name) + get_env_id(namespace, stem, find_highest_version(namespace, stem))
        raise RamcadeError(f"Gymnasium has retired {game}. Use its successor, {successor}.") from None


def _parameters(spec: EnvSpec) -> Mapping[str, inspect.Parameter]:
    creator = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    return inspect.signature(creator).parameters if creator else {}


def _check_arguments(task: Task, spec: EnvSpec, render_mode: str | None) -> None:
    if "render_mode" in task.env:
        raise RamcadeError("env.render_mode is chosen by ramcade. Remove it, and see the agent with `ramcade watch`.")
    if not (task.env or render_mode):
        return
    parameters = _parameters(spec)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if render_mode and not takes_any and "render_mode" not in parameters:
        raise RamcadeError(f"{task.game} {_NO_PICTURE}")
    known = [name for name in (*parameters, "max_episode_steps") if name != "render_mode"]
    for name, value in task.env.items():
        if name not in known and not takes_any:
            raise RamcadeError(unknown(f"{task.game} argument", name, known))
        # Any text counts as true in Python, so that is_slippery=no would be slippery.
        if name in parameters and isinstance(parameters[name].default, bool) and isinstance(value, str):
            raise RamcadeError(f"env.{name} must be true or false, not {value!r}.")
