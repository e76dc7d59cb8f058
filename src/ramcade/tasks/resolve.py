"""From what a user gives to a Task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ramcade.config import Model
from ramcade.errors import RamcadeError, unknown
from ramcade.files import PathLike
from ramcade.tasks.approval import approve_named
from ramcade.tasks.base import Options, Task
from ramcade.tasks.blocks import BlockTask
from ramcade.tasks.config import AnyGame, TaskConfig, TaskKind
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.gym import GymTask
from ramcade.tasks.recording import Recording
from ramcade.tasks.roms import inherit_rom, with_rom_identity
from ramcade.tasks.user_code import short_name

TASK_TYPES: dict[TaskKind, type[Task]] = {"console": ConsoleTask, "blocks": BlockTask, "gymnasium": GymTask}
LIMITS = ("patience", "max_frames")
"""The options for which None is a value, and means no limit. For the others it means the default."""

M = TypeVar("M", bound=Model)


def resolve(config: TaskConfig) -> Task:
    """Return the Task of a config, with every name checked and every default filled in."""
    return task_type(config).resolve(config)


def task_type(config: TaskConfig) -> type[Task]:
    return TASK_TYPES[config.kind]


def configure(game: AnyGame, options: Mapping[str, Any] | None = None) -> TaskConfig:
    """Return the config of a game that the user has named, with the user's options.

    Naming a `module:Env-v0` approves its module, so never pass a game that was read from a stored file.
    """
    return apply_options(TaskConfig.parse({"game": approve_named(game)}, ""), options or {})


def apply_options(config: TaskConfig, options: Mapping[str, Any]) -> TaskConfig:
    """Return a config changed by a user's options. Arguments for a Gymnasium env are added to those that it has."""
    given = nest_env_arguments(given_options(options))
    task_type(config).refuse_env_arguments(config, [name for name in given if name not in TaskConfig.model_fields])
    changed = config.replace(**given)
    return changed.replace(env=config.env | changed.env)


def given_options(options: Mapping[str, Any]) -> Options:
    """Return the options without those of a task that are None to mean the default."""
    defaulted = TaskConfig.model_fields.keys() - LIMITS
    return {name: value for name, value in options.items() if value is not None or name not in defaulted}


def nest_env_arguments(options: Mapping[str, Any]) -> Options:
    """Return the options with each `env.NAME` moved into `env`."""
    dotted = {name.removeprefix("env."): value for name, value in options.items() if name.startswith("env.")}
    others = {name: value for name, value in options.items() if not name.startswith("env.")}
    arguments = others.get("env") or {}
    if not dotted or not isinstance(arguments, dict):  # TaskConfig refuses such an `env`.
        return others
    return others | {"env": arguments | dotted}


def split_options(
    options: Mapping[str, Any], task_names: Sequence[str], settings: type[M], what: str
) -> tuple[Options, M]:
    """Split a tool's options into the task's and its own settings, which are validated. Any other is refused."""
    given = nest_env_arguments(options)
    for name in given:
        if name not in task_names and name not in settings.model_fields:
            raise RamcadeError(unknown(f"{what} setting", name, [*settings.model_fields, *task_names]))
    own = {name: value for name, value in given.items() if name in settings.model_fields and value is not None}
    return given_options({name: given[name] for name in task_names if name in given}), settings.parse(own, "")


def resolve_recording(recording: Recording, rom: PathLike | None = None) -> Task:
    """Return a recording's own task, set up to replay it. `rom` replaces the ROM that would be found by its hash."""
    config = recording.replay_config
    if rom is not None:
        config = config.replace(rom=rom, any_rom=True)
    return resolve(config).for_replay([recording])


def follow_recordings(config: TaskConfig, recordings: Sequence[Recording]) -> TaskConfig:
    """Return a config in which the recordings replay as they were made: on their ROM, timing and board, and from their
    own copies of its starts."""
    theirs = [recording.replay_config for recording in recordings if recording.emulation]
    if config.kind != "console" or not theirs:
        return config
    files = config.unlisted_starts
    moments = {name: each.moments[name] for each in theirs for name in files if name in each.moments}
    states = {name: each.states[name] for each in theirs for name in files if name in each.states}
    config = config.replace(moments=moments | config.moments, states=states | config.states)
    if config.power_on_ram is None and len({each.power_on_ram for each in theirs}) == 1:
        config = config.replace(power_on_ram=theirs[0].power_on_ram)
    assert theirs[0].rom_identity
    return with_rom_identity(config, theirs[0].rom_identity)


def transfer(trained: TaskConfig, named: TaskConfig) -> TaskConfig:
    """Return a policy's config moved to the game that the user named. A game file is read as it is now."""
    if not is_same_game(trained, named):
        # What the policy observes and does carries over. Starts, rewards, ROMs and arguments belong to the old game.
        kept = [name for name in (*ConsoleTask.policy_options, "patience") if name in task_type(named).options]
        if "gymnasium" in (trained.kind, named.kind) and trained.kind != named.kind:
            kept.remove("actions")
        return inherit_rom(named.replace(**{name: getattr(trained, name) for name in kept}), trained)
    listed = named.load_game().file.starts if named.kind == "console" else {}
    states = {start: copy for start, copy in trained.states.items() if start not in listed}
    moved = trained.replace(game=named.game, source=None, folder=None, states=states, rom_identity=None)
    return inherit_rom(moved, trained)


def is_same_game(first: TaskConfig, second: TaskConfig) -> bool:
    """Return whether two configs name one game, however its path or id is spelt and wherever its file has moved."""
    if first.kind != second.kind:
        return False
    if first.kind != "console":
        first_name, second_name = (short_name(config.game).rpartition(":")[2].lower() for config in (first, second))
        return first_name == second_name
    if Path(first.game).name.lower() != Path(second.game).name.lower():
        return False
    first_hashes, second_hashes = (set(config.load_game().file.sha1) for config in (first, second))
    return first_hashes == second_hashes or not first_hashes.isdisjoint(second_hashes)
