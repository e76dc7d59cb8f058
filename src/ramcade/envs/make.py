"""Making envs: from a task, and from a game's name."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

import numpy as np
from gymnasium.vector import AutoresetMode

from ramcade.envs.backend import Backend
from ramcade.envs.single import SingleEnv
from ramcade.envs.timestep import Episode
from ramcade.envs.vector import RENDER_MODES, VectorEnv
from ramcade.errors import RamcadeError, unknown
from ramcade.files import PathLike
from ramcade.tasks.base import Task
from ramcade.tasks.blocks import BlockTask
from ramcade.tasks.config import AnyGame, TaskOptions
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.recording import Maker
from ramcade.tasks.resolve import configure, resolve

if TYPE_CHECKING:
    from ramcade.envs.blocks.backend import BlockBackend
    from ramcade.envs.console.backend import ConsoleBackend
    from ramcade.envs.two_players import TwoPlayerEnv

MAX_ENVS = 65_536
BACKENDS = {
    "console": "ramcade.envs.console.backend:ConsoleBackend",
    "blocks": "ramcade.envs.blocks.backend:BlockBackend",
    "minerl": "ramcade.envs.blocks.minerl:MineRLBackend",
    "gymnasium": "ramcade.envs.gym.backend:GymBackend",
}
"""By `Task.backend`. Each is imported when it is first used, since most take a while to load."""

RenderMode = Literal["rgb_array", "human"]


def make(
    game: AnyGame, *, threads: int | None = None, render_mode: RenderMode | None = None, **options: Unpack[TaskOptions]
) -> SingleEnv:
    """Return one `gymnasium.Env`.

    Args:
        game: a library name, a game file, a Gymnasium id, or a function that makes a Gymnasium env.
        threads: for the emulator. The default is one for each core.
        options: how the game is played, such as `obs`, `actions` and `frame_skip`. docs/training.md lists them.
    """
    return SingleEnv(make_env(resolve(configure(game, options)), threads=threads, render_mode=render_mode))


def make_vec(
    game: AnyGame,
    num_envs: int = 1,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
    threads: int | None = None,
    render_mode: RenderMode | None = None,
    **options: Unpack[TaskOptions],
) -> VectorEnv:
    """Return a Gymnasium vector env. It takes the options of `make`.

    Args:
        autoreset_mode: a `gymnasium.vector.AutoresetMode`, or its value: `SameStep`, `NextStep` or `Disabled`.
        threads: for the emulator. The default is one for each core.
    """
    try:
        mode = AutoresetMode(autoreset_mode)
    except ValueError:
        raise RamcadeError(unknown("autoreset mode", autoreset_mode, [each.value for each in AutoresetMode])) from None
    task = resolve(configure(game, options))
    return make_env(task, num_envs, autoreset_mode=mode, threads=threads, render_mode=render_mode)


def make_parallel(
    game: PathLike,
    *,
    second_reward: str | None = None,
    threads: int | None = None,
    render_mode: RenderMode | None = None,
    **options: Unpack[TaskOptions],
) -> "TwoPlayerEnv":
    """Return an NES game for two players, as a PettingZoo parallel env. It takes the options of `make`.

    Args:
        second_reward: the second player's reward. It is the name of one in the game file, `player_2` by default, or
            else `opposite` or `same`, of the first player's.
    """
    from ramcade.envs.two_players import TwoPlayerEnv, with_second_reward

    task = resolve(configure(game, options)).require_console("two players need an NES's two controllers")
    if "active" in task.observations:
        task = backend_type(task).probe_task(task, threads).require_console("")
    task, share = with_second_reward(task, second_reward)
    return TwoPlayerEnv(make_env(task, threads=threads, render_mode=render_mode), share)


class EnvOptions(TypedDict, total=False):
    """The keyword arguments of `make_env`. Those without a note are VectorEnv's."""

    autoreset_mode: AutoresetMode
    """DISABLED by default, since only training and users' own loops want autoreset."""
    render_mode: str | None
    record: Maker | None
    on_episode_end: Callable[[Episode], None] | None
    threads: int | None
    allow_fewer: bool
    """Make fewer envs if their observations are very large, or if each needs a process of its own."""


@overload
def make_env(task: ConsoleTask, num_envs: int = 1, **options: Unpack[EnvOptions]) -> "VectorEnv[ConsoleBackend]": ...
@overload
def make_env(task: BlockTask, num_envs: int = 1, **options: Unpack[EnvOptions]) -> "VectorEnv[BlockBackend]": ...
@overload
def make_env(task: Task, num_envs: int = 1, **options: Unpack[EnvOptions]) -> VectorEnv: ...
def make_env(task: Task, num_envs: int = 1, **options: Unpack[EnvOptions]) -> VectorEnv[Any]:
    """Return a vector env that plays a task. It is a context manager."""
    if not isinstance(num_envs, int | np.integer) or not 1 <= num_envs <= MAX_ENVS:
        raise RamcadeError(f"The number of envs must be from 1 to {MAX_ENVS:,}, not {num_envs!r}.")
    render_mode = options.get("render_mode")
    if render_mode not in (None, *RENDER_MODES):
        raise RamcadeError(unknown("render mode", render_mode, RENDER_MODES))
    backend = backend_type(task).create(
        task, int(num_envs), options.get("threads"), render_mode is not None, options.get("allow_fewer", False)
    )
    return VectorEnv(
        backend,
        autoreset_mode=options.get("autoreset_mode", AutoresetMode.DISABLED),
        render_mode=render_mode,
        record=options.get("record"),
        on_episode_end=options.get("on_episode_end"),
    )


def backend_type(task: Task) -> type[Backend]:
    backend: type[Backend] = resolve_name(BACKENDS[task.backend])
    return backend
