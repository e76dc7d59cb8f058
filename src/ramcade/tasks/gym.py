"""A task that is anyone's Gymnasium env."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, load_env_creator, parse_env_id

from ramcade.errors import RamcadeError, missing_extra, wrap_user_errors
from ramcade.tasks import user_code
from ramcade.tasks.approval import ATARI_MODULE, check_approved, import_approved
from ramcade.tasks.base import Options, Task
from ramcade.tasks.classic import classic_env_of
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.foreign_ids import explain_foreign_id
from ramcade.tasks.recording import Recording

NATIVE_ACTIONS, COMBINATIONS = "native", "combinations"
"""The two forms of a MultiDiscrete or MultiBinary env's actions: its own arrays, or a list of all of them."""


@dataclass(frozen=True, eq=False, repr=False)
class GymTask(Task):
    """Resolving one imports nothing, so that a stranger's run can be described without running its code."""

    kind = "gymnasium"
    noun = "a Gymnasium env"
    options = ("stack", "env", "actions")
    policy_options = ("stack", "actions")

    @classmethod
    def resolve(cls, config: TaskConfig) -> Self:
        cls.refuse_other_options(config)
        if config.actions not in ([], [NATIVE_ACTIONS], [COMBINATIONS]):
            raise RamcadeError(
                f"{config.game} is a Gymnasium env, whose actions are {NATIVE_ACTIONS!r} or {COMBINATIONS!r}. "
                "Other 'actions' are for console games."
            )
        if config.actions == [COMBINATIONS]:
            config = config.replace(actions=[])
        return cls(config, starts=[], observations=["observation"], frame_skip=1, stack=config.stack, patience=None)

    @classmethod
    def options_for_demos(cls, demos: Sequence[Recording], has_preset: bool) -> Options:
        return {"env": demos[0].task.env}

    @classmethod
    def refuse_env_arguments(cls, config: TaskConfig, unknown_options: Iterable[str]) -> None:
        for name in unknown_options:
            with wrap_user_errors(config.game), suppress(gymnasium.error.Error, ImportError):
                if name in (*env_parameters(find_creator(config)), "max_episode_steps"):
                    raise RamcadeError(
                        f"{name} is an argument of {config.game} itself. Write --set env.{name}=VALUE, or in Python, "
                        f"env={{{name!r}: VALUE}}."
                    )

    @property
    def title(self) -> str:
        return user_code.short_name(super().title)

    @property
    def has_native_actions(self) -> bool:
        return self.config.actions == [NATIVE_ACTIONS]

    def rules(self) -> dict[str, Any]:
        """Both forms of the actions offer the same choices."""
        return super().rules() | {"actions": []}

    @property
    def has_success(self) -> bool:
        """Whether the env is registered with a `reward_threshold`, or is one of Gymnasium's own that has a goal.

        This imports nothing either. An env that reports `is_success` has a goal too, which its backend finds out.
        """
        spec = gymnasium.registry.get(self.name.rpartition(":")[2])
        return spec is not None and (spec.reward_threshold is not None or classic_env_of(spec.entry_point).has_goal)


def find_creator(config: TaskConfig) -> EnvSpec | Callable[..., Any]:
    """Return the spec of a task's id, or the user's function that makes its env."""
    check_approved(config)
    return user_code.load(config.game) if user_code.is_reference(config.game) else _find_env_spec(config)


def _find_env_spec(config: TaskConfig) -> EnvSpec:
    """Import the module that the task's id names, and return the id's spec."""
    game = config.game
    module, _, name = game.rpartition(":")
    if module.endswith(".py"):
        raise RamcadeError(f"An id names a module, not a file. Write {module.removesuffix('.py')}:{name}.")
    if name.startswith("ALE/") and not module:
        module = ATARI_MODULE
    if not module and name not in gymnasium.registry and (message := explain_foreign_id(name)):
        raise RamcadeError(message)
    try:
        if module:
            import_approved(module)
        return gymnasium.spec(name)
    except ModuleNotFoundError as error:
        if error.name == ATARI_MODULE:
            raise missing_extra("atari", game) from error
        message = f"{game} needs the module {error.name}. Install it, or add its folder to PYTHONPATH."
        raise RamcadeError(message) from error
    except gymnasium.error.DeprecatedEnv:
        namespace, stem, _ = parse_env_id(name)
        successor = game.removesuffix(name) + get_env_id(namespace, stem, find_highest_version(namespace, stem))
        raise RamcadeError(f"Gymnasium has retired {game}. Use its successor, {successor}.") from None


def env_parameters(creator: Any) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of an env's constructor, given what `find_creator` returned."""
    if isinstance(creator, EnvSpec):
        creator = load_env_creator(creator.entry_point) if isinstance(creator.entry_point, str) else creator.entry_point
    return inspect.signature(creator).parameters if creator else {}
