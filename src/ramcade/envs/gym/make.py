"""Making one Gymnasium env from its id or its function, with a clear error for each way that can fail."""

import inspect
import os
import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

import cloudpickle
import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ramcade.errors import RamcadeError, describe_exception, missing_extra, unknown, wrap_user_errors
from ramcade.tasks import user_code
from ramcade.tasks.approval import approve_module_of
from ramcade.tasks.classic import classic_env_of
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.gym import GymTask, env_parameters, find_creator

DEFAULT_TIME_LIMIT = 10_000
"""The time limit, in steps, of an env that has none of its own, so that every episode ends."""
INTERFACE = "reset must return (observation, info), and step (observation, reward, terminated, truncated, info)."

NO_RGB_ARRAY = "draws no picture: it has no 'rgb_array' render mode. `eval --trace` shows an episode as text."

_made_before: set[str] = set()
"""Each id, with its arguments, that this process has made. If it fails later, the arguments are not the cause."""
_pickled_creators: dict[str, tuple[Any, bytes]] = {}
"""By game: its spec or its function, and a pickle of that from before it made any instance."""


class InstanceLimitError(RamcadeError):
    """This process can hold no further instance of an env."""


def make_instance(task: GymTask, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    """Return one instance of the task's env, with a time limit."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Otherwise SDL prints an error, though it still renders.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), wrap_user_errors(task.name):
        try:
            creator = find_creator(task.config)
            _check_arguments(task, creator, render_mode)
        except (gymnasium.error.Error, ImportError) as error:
            raise RamcadeError(f"Gymnasium cannot make {task.name}: {error}") from error
        _remember_creator(task.name, creator)
        env = _make(task, creator, render_mode)
    with ExitStack() as on_failure:
        if not _has_time_limit(env):
            env = gymnasium.wrappers.TimeLimit(env, DEFAULT_TIME_LIMIT)
        env = on_failure.enter_context(ExplainErrors(env, task.name))
        _check_spaces(env, task.name)
        classic_env_of(type(env.unwrapped)).check_reproducible(env)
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


def _make(task: GymTask, creator: Any, render_mode: str | None) -> gymnasium.Env[Any, Any]:
    """Return a new env, or raise an error that names the likely cause."""
    key = f"{task.name} {task.config.env}"
    try:
        env = _call(task, creator, render_mode)
    except RamcadeError:
        raise
    except (Exception, SystemExit) as error:
        # Gymnasium raises a TypeError again with all the arguments in its message.
        cause = (error.__cause__ or error) if isinstance(error, TypeError) else error
        if key in _made_before:
            message = describe_exception(f"Making another instance of {task.name}", cause)
            raise InstanceLimitError(message) from error
        if isinstance(error, gymnasium.error.Error | ImportError):
            raise RamcadeError(f"Gymnasium cannot make {task.name}: {error}") from error
        if task.config.env and isinstance(error, TypeError | ValueError | LookupError | AssertionError):
            reason = f"{type(cause).__name__}: {cause}"
            message = f"{task.name} refuses the arguments {task.config.env} ({reason}). Check each env.NAME."
            raise RamcadeError(message) from error
        raise RamcadeError(describe_exception(f"Making {task.name}", cause)) from error
    _made_before.add(key)
    return env


def _call(task: GymTask, creator: Any, render_mode: str | None) -> gymnasium.Env[Any, Any]:
    arguments: dict[str, Any] = task.config.env | ({"render_mode": render_mode} if render_mode else {})
    if isinstance(creator, EnvSpec):
        arguments.setdefault("disable_env_checker", True)
        return gymnasium.make(task.name, **arguments)
    parameters = inspect.signature(creator).parameters
    time_limit = None if "max_episode_steps" in parameters else arguments.pop("max_episode_steps", None)
    if "render_mode" not in parameters:
        arguments.pop("render_mode", None)
    env = creator(**arguments)
    if not isinstance(env, gymnasium.Env):
        raise RamcadeError(f"{task.title} must return one gymnasium.Env, not {env!r:.60}.")
    for wrapper in _wrappers(env):
        if isinstance(wrapper, gymnasium.wrappers.NormalizeObservation | gymnasium.wrappers.NormalizeReward):
            env.close()
            name = type(wrapper).__name__
            raise RamcadeError(
                f"{task.title} applies {name}, whose statistics would reach neither a checkpoint nor evaluation. "
                f"Leave it out, and train with wrap=gymnasium.wrappers.vector.{name} if you need it."
            )
    if render_mode and render_mode != env.render_mode and render_mode in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = render_mode
    return gymnasium.wrappers.TimeLimit(env, time_limit) if time_limit else env


def _wrappers(env: gymnasium.Env[Any, Any]) -> Iterator[gymnasium.Env[Any, Any]]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _has_time_limit(env: gymnasium.Env[Any, Any]) -> bool:
    is_wrapped = any(isinstance(wrapper, gymnasium.wrappers.TimeLimit) for wrapper in _wrappers(env))
    return is_wrapped or bool(env.spec and env.spec.max_episode_steps)


# Making the env in a worker process


def _remember_creator(game: str, creator: Any) -> None:
    """Pickle a creator that no other process could find. Later, its class might remember having an instance."""
    is_local = not user_code.is_portable(game) if user_code.is_reference(game) else ":" not in game
    if is_local and _pickled_creators.get(game, (None,))[0] is not creator:
        _pickled_creators[game] = creator, b""
        with suppress(Exception):  # It matters only if a worker is needed, and `pickled_creator` then reports it.
            _pickled_creators[game] = creator, cloudpickle.dumps(creator)


def pickled_creator(task: GymTask) -> bytes | None:
    """Return what `install_creator` needs, in another process, to make this task's env."""
    _, pickled = _pickled_creators.get(task.name, (None, None))
    if pickled == b"":
        raise RamcadeError(
            f"{task.title} allows one instance in a process, and cannot be pickled for a worker process. "
            "Put a function that makes it in a file, and give the game as FILE.py:NAME."
        )
    return pickled


def install_creator(config: TaskConfig, pickled: bytes | None) -> None:
    """Make a game known in a worker process. Its parent has checked that the game is approved."""
    creator = pickle.loads(pickled) if pickled else None
    if isinstance(creator, EnvSpec):
        gymnasium.registry[creator.id] = creator
    elif creator:
        user_code.register(config.game, creator)
    approve_module_of(config.game)


def _check_spaces(env: gymnasium.Env[Any, Any], name: str) -> None:
    """Refuse an env that lacks a space."""
    for attribute in ("observation_space", "action_space"):
        if not isinstance(getattr(env, attribute, None), spaces.Space):
            raise RamcadeError(f"{name} has no {attribute}. Set it to one of gymnasium.spaces when the env is made.")


def _check_arguments(task: GymTask, creator: Any, render_mode: str | None) -> None:
    """Refuse arguments, or a render mode, that the env's constructor does not take."""
    if "render_mode" in task.config.env:
        raise RamcadeError("env.render_mode is chosen by ramcade. Remove it, and see the agent with `ramcade watch`.")
    if not (task.config.env or render_mode):
        return
    parameters = env_parameters(creator)
    takes_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if render_mode and isinstance(creator, EnvSpec) and not takes_kwargs and "render_mode" not in parameters:
        raise RamcadeError(f"{task.name} {NO_RGB_ARRAY}")
    known = [name for name in (*parameters, "max_episode_steps") if name != "render_mode"]
    for name, value in task.config.env.items():
        if name not in known and not takes_kwargs:
            raise RamcadeError(unknown(f"{task.name} argument", name, known))
        # Any text counts as true in Python, so that is_slippery=no would be slippery.
        if name in parameters and isinstance(parameters[name].default, bool) and isinstance(value, str):
            raise RamcadeError(f"env.{name} must be true or false, not {value!r}.")
