"""Making one Gymnasium env from its id and arguments, with a clear error for each way that can fail."""

import math
import os
import sys
import warnings
from contextlib import ExitStack
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ramcade.errors import RamcadeError, describe_exception, missing_extra, unknown, wrap_user_errors
from ramcade.tasks.classic import classic_env_of
from ramcade.tasks.gym import GymTask, env_parameters, find_env_spec
from ramcade.types import Bytes

DEFAULT_TIME_LIMIT = 10_000
"""The time limit, in steps, of an env that has none of its own, so that every episode ends."""
MAX_COMBINATIONS = 4096
MAX_ACTIONS = 65_536
INTERFACE = "reset must return (observation, info), and step (observation, reward, terminated, truncated, info)."
ONE_INSTANCE = (
    "If it allows one instance in a process, train with --set envs=1 --set validation_episodes=0, evaluate with "
    "--episodes 1, and watch a recording that `eval --out` saved."
)

_NO_RGB_ARRAY = "draws no picture: it has no 'rgb_array' render mode. `eval --trace` shows an episode as text."

_made_before: set[str] = set()
"""Each id, with its arguments, that this process has made. If it fails later, the arguments are not the cause."""


class InstanceLimitError(RamcadeError):
    """An env that could be made once cannot be made again."""


def make_instance(task: GymTask, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    """Return one instance of the task's env, with a time limit and with Discrete actions."""
    arguments: dict[str, Any] = {"disable_env_checker": True} | task.config.env
    if render_mode:
        arguments["render_mode"] = render_mode
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Otherwise SDL prints an error, though it still renders.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), wrap_user_errors(task.name):
        try:
            _check_arguments(task, find_env_spec(task.config), render_mode)
        except (gymnasium.error.Error, ImportError) as error:
            raise RamcadeError(f"Gymnasium cannot make {task.name}: {error}") from error
        env = _make(task, arguments)
    with ExitStack() as on_failure:
        if not (env.spec and env.spec.max_episode_steps):
            env = gymnasium.wrappers.TimeLimit(env, DEFAULT_TIME_LIMIT)
        env = on_failure.enter_context(ExplainErrors(env, task.name))
        _check_spaces(env, task.name)
        classic_env_of(type(env.unwrapped)).check_reproducible(env)
        if not isinstance(env.action_space, spaces.Discrete):
            env = FlattenActions(env, task.name)
        on_failure.pop_all()
    return env


class ExplainErrors(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Turns any exception of the env's into a RamcadeError that names the env and the line."""

    def __init__(self, env: gymnasium.Env[Any, Any], name: str) -> None:
        super().__init__(env)
        self._name = name

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        with wrap_user_errors(self._name, INTERFACE):
            observation, info = self.env.reset(seed=seed, options=options)
        return observation, info

    def step(self, action: Any) -> Any:
        try:  # A context manager would slow every step.
            return self.env.step(action)
        except RamcadeError:
            raise
        except (Exception, SystemExit) as error:
            raise RamcadeError(describe_exception(self._name, error, INTERFACE)) from error

    def render(self) -> Any:
        with wrap_user_errors(f"Drawing {self._name}"):
            try:
                return self.env.render()
            except gymnasium.error.DependencyNotInstalled as error:
                if "pygame" in str(error):
                    raise missing_extra("toys", "Drawing this env") from error
                raise RamcadeError(f"Cannot draw this env: {error}") from error

    def close(self) -> None:
        unwinding = sys.exception() is not None
        try:
            with wrap_user_errors(f"Closing {self._name}"):
                self.env.close()
        except RamcadeError:
            if not unwinding:  # Otherwise it would hide the first error.
                raise


class FlattenActions(gymnasium.ActionWrapper[Any, Any, Any]):
    """Turns a MultiDiscrete or MultiBinary action space into a Discrete one, with an action for each combination."""

    def __init__(self, env: gymnasium.Env[Any, Any], name: str) -> None:
        super().__init__(env)
        space = env.action_space
        if isinstance(space, spaces.MultiDiscrete):
            ranges = [range(first, first + n) for first, n in zip(space.start.flat, space.nvec.flat, strict=True)]
        elif isinstance(space, spaces.MultiBinary):
            # The cap keeps a huge space from filling memory before it is refused.
            ranges = [range(2)] * min(math.prod(space.shape), MAX_COMBINATIONS)
        else:
            kind = "continuous" if isinstance(space, spaces.Box) else "compound"
            raise RamcadeError(
                f"{name} has {kind} actions, {space}, and ramcade's agents choose one action from a list. "
                "Use an env with discrete actions, or register one that wraps this one."
            )
        if (count := math.prod(map(len, ranges))) > MAX_COMBINATIONS:
            raise RamcadeError(
                f"The actions of {name}, {space}, combine in more than the {MAX_COMBINATIONS:,} ways that are allowed. "
                "Register an env that wraps this one with a shorter list."
            )
        self.combinations = list(product(*ranges))
        self.action_space = spaces.Discrete(count)

    def action(self, action: Any) -> Any:
        space = self.env.action_space
        return np.array(self.combinations[action], space.dtype).reshape(space.shape or ())


def render(env: gymnasium.Env[Any, Any]) -> Bytes:
    """Return an env's RGB frame, or refuse an env that renders none."""
    frame = env.render()
    if not isinstance(frame, np.ndarray):
        raise RamcadeError(f"This env {_NO_RGB_ARRAY}")
    return frame


def _make(task: GymTask, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """Return the result of `gymnasium.make`, or raise an error that names the likely cause."""
    key = f"{task.name} {task.config.env}"
    try:
        env = gymnasium.make(task.name, **arguments)
    except RamcadeError:
        raise
    except (Exception, SystemExit) as error:
        # Gymnasium raises a TypeError again with all the arguments in its message.
        cause = (error.__cause__ or error) if isinstance(error, TypeError) else error
        if key in _made_before:
            message = describe_exception(f"Making another instance of {task.name}", cause)
            raise InstanceLimitError(f"{message}. {ONE_INSTANCE}") from error
        if isinstance(error, gymnasium.error.Error | ImportError):
            raise RamcadeError(f"Gymnasium cannot make {task.name}: {error}") from error
        if task.config.env and isinstance(error, TypeError | ValueError | LookupError | AssertionError):
            reason = f"{type(cause).__name__}: {cause}"
            message = f"{task.name} refuses the arguments {task.config.env} ({reason}). Check each env.NAME."
            raise RamcadeError(message) from error
        raise RamcadeError(describe_exception(f"Making {task.name}", cause)) from error
    _made_before.add(key)
    return env


def _check_spaces(env: gymnasium.Env[Any, Any], name: str) -> None:
    """Refuse an env that lacks a space, or has too many actions."""
    for attribute in ("observation_space", "action_space"):
        if not isinstance(getattr(env, attribute, None), spaces.Space):
            raise RamcadeError(f"{name} has no {attribute}. Set it to one of gymnasium.spaces when the env is made.")
    if isinstance(space := env.action_space, spaces.Discrete) and space.n > MAX_ACTIONS:
        raise RamcadeError(
            f"{name} has {space.n:,} actions, and an agent may have {MAX_ACTIONS:,}. "
            "Register an env that wraps this one with a shorter list."
        )


def _check_arguments(task: GymTask, spec: EnvSpec, render_mode: str | None) -> None:
    """Refuse arguments, or a render mode, that the env's constructor does not take."""
    if "render_mode" in task.config.env:
        raise RamcadeError("env.render_mode is chosen by ramcade. Remove it, and see the agent with `ramcade watch`.")
    if not (task.config.env or render_mode):
        return
    parameters = env_parameters(spec)
    takes_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if render_mode and not takes_kwargs and "render_mode" not in parameters:
        raise RamcadeError(f"{task.name} {_NO_RGB_ARRAY}")
    known = [name for name in (*parameters, "max_episode_steps") if name != "render_mode"]
    for name, value in task.config.env.items():
        if name not in known and not takes_kwargs:
            raise RamcadeError(unknown(f"{task.name} argument", name, known))
        # Any text counts as true in Python, so that is_slippery=no would be slippery.
        if name in parameters and isinstance(parameters[name].default, bool) and isinstance(value, str):
            raise RamcadeError(f"env.{name} must be true or false, not {value!r}.")
