"""The backend of a Gymnasium env: one instance for each env of the batch."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from ramcade.envs.backend import Backend, EndReason, Inputs
from ramcade.envs.gym.actions import ActionConverter
from ramcade.envs.gym.instance import Description, Instance
from ramcade.envs.gym.make import INTERFACE, InstanceLimitError, make_instance
from ramcade.envs.gym.observations import ObservationConverter, max_envs
from ramcade.envs.gym.processes import InstanceProcess
from ramcade.envs.images import ImageFormat
from ramcade.envs.info import batch_info, unbatch_info
from ramcade.errors import RamcadeError, RamcadeWarning, wrap_user_errors
from ramcade.tasks.gym import NATIVE_ACTIONS, GymTask
from ramcade.types import Arrays, Bytes, Floats, Indices, Info, Mask, strip_prefix

MAX_PROCESSES = 64
EVALUATION_PROCESSES = 2

_traits: dict[tuple[str, str], tuple[Any, list[str]]] = {}
"""By game and arguments, since a sweep asks for each of its runs. The spec shows if the id is registered anew."""


class GymBackend(Backend):
    """Each episode is seeded anew, so its seed and actions are all that a recording or a checkpoint needs.

    The instances are stepped in turn. If the env allows only one in a process, each has a process of its own.
    """

    task: GymTask
    reward_terms = ["reward"]  # noqa: RUF012 (never changed)

    @classmethod
    def create(cls, task: GymTask, num_envs: int, threads: int | None, render: bool, allow_fewer: bool) -> Self:
        render_mode = "rgb_array" if render else None
        with suppress(InstanceLimitError):
            return cls._open(task, lambda: _local_instance(task, render_mode), num_envs, render, allow_fewer)
        if allow_fewer:
            num_envs = min(num_envs, EVALUATION_PROCESSES)
        if num_envs > MAX_PROCESSES:
            raise RamcadeError(f"{task.name} needs a process for each env. Use --set envs={MAX_PROCESSES} or fewer.")
        return cls._open(task, lambda: InstanceProcess(task, render_mode), num_envs, render, allow_fewer)

    @classmethod
    def _open(cls, task: GymTask, make: Callable[[], Any], num_envs: int, render: bool, allow_fewer: bool) -> Self:
        with ExitStack() as opened:  # It closes the instances if anything here fails.
            instances = [opened.enter_context(closing(make()))]
            description = instances[0].describe()
            if allow_fewer and description.is_costly:
                num_envs = 1
            num_envs = min(num_envs, max_envs(task, description.observation_space, 1 if allow_fewer else num_envs))
            backend = cls(task, description, num_envs, render)
            while len(instances) < num_envs:
                instances.append(opened.enter_context(closing(make())))
                if len(instances) == 2 and isinstance(instances[0], Instance):
                    instances[0].check_coexists(instances[1])
            backend.instances = instances
            backend._opened = opened.pop_all()
        return backend

    @classmethod
    def traits(cls, task: GymTask) -> list[str]:
        """An env that cannot be made has none. Its error comes when it is played."""
        key, env_id = (task.name, repr(task.config.env)), task.name.rpartition(":")[2]
        try:
            if key not in _traits or _traits[key][0] is not gymnasium.registry.get(env_id):
                traits = cls._find_traits(task)
                _traits[key] = gymnasium.registry.get(env_id), traits
            return _traits[key][1]
        except RamcadeError:
            return []

    @classmethod
    def _find_traits(cls, task: GymTask) -> list[str]:
        task = task.replace(actions=[NATIVE_ACTIONS]).without_observations()
        with closing(cls.create(task, 2, None, False, allow_fewer=True)) as backend:
            traits = ["one-instance"] if backend._in_processes else []
            if backend._description.is_costly:
                traits.append("costly")
            if isinstance(backend.action_space, spaces.Discrete):
                return traits
            return ["continuous" if isinstance(backend.action_space, spaces.Box) else "factored", *traits]

    @classmethod
    def describe_task(cls, task: GymTask) -> Info:
        with make_instance(task) as env:
            description = {
                "kind": "gymnasium",
                "observations": str(env.observation_space),
                "actions": str(env.action_space),
                "max_steps": env.spec and env.spec.max_episode_steps,
            }
        return description

    def __init__(self, task: GymTask, description: Description, num_envs: int, render: bool) -> None:
        self.task = task
        self.instances: list[Any] = []
        """Each an Instance, or each an InstanceProcess."""
        self.num_envs = num_envs
        self._description = description
        self._renders = render
        self._opened = ExitStack()
        self.frame_rate = description.frame_rate
        self._reports_success = False
        self._gives_masks = False

        self._action_converter = ActionConverter(task.name, description.action_space, task.has_native_actions)
        choices = self._action_converter.choices
        self.action_names = description.action_names or [",".join(map(str, choice)) for choice in choices]

        self._converter = ObservationConverter(task.name, description.observation_space)
        self.observation_spaces = self._converter.spaces if task.observations else {}
        self.dict_observations = isinstance(description.observation_space, spaces.Dict)

        self._observations: list[Any] = [None] * num_envs  # The latest, as each instance gave it.
        self._infos: list[Info] = [{} for _ in range(num_envs)]
        self._inputs: list[list[Any]] = [[] for _ in range(num_envs)]  # Those of the episode so far.
        self._was_given_options = [False] * num_envs
        self._returns = [0.0] * num_envs
        self._frames = np.zeros(num_envs, np.int64)

    @property
    def _in_processes(self) -> bool:
        return isinstance(self.instances[0], InstanceProcess)

    @property
    def action_space(self) -> Space[Any]:
        return self._action_converter.space

    @cached_property
    def image_formats(self) -> dict[str, ImageFormat]:
        # FrameStackObservation's stack of vectors may have the shape of a grey image.
        frames = (self._description.stack_size,)
        formats = super().image_formats.items()
        return {name: each for name, each in formats if (self.observation_spaces[name].shape or ())[:-1] != frames}

    # Playing

    def check_reset_options(self, options: Info, recording: bool) -> None:
        if "reset_mask" in options:
            raise RamcadeError("reset_mask belongs in the options of a whole vector env, and not in those of one env.")
        if recording and options:
            name = next(iter(options))
            raise RamcadeError(f"A recording cannot keep the reset option {name!r}, so it would not replay.")

    def reset(self, env_ids: Indices, seeds: Indices, options: Info) -> None:
        for env_id, seed in zip(env_ids.tolist(), seeds.tolist(), strict=True):
            self._observations[env_id], info = self.instances[env_id].reset(seed, options or None)
            self._keep_info(env_id, info)
            self._inputs[env_id] = []
            self._was_given_options[env_id] = bool(options)
            self._returns[env_id] = 0
            self._frames[env_id] = 0

    def encode(self, actions: Any, seeds: Indices) -> Inputs:
        if self.action_names:
            return self._action_converter.encode_indices(self.action_indices(actions))
        return self._action_converter.encode_arrays(actions, self.num_envs)

    def nearest_action(self, inputs: Inputs) -> tuple[int, bool]:
        if not self.action_names:
            raise RamcadeError(
                f"Learning from demonstrations needs a list of actions, and {self.task.name} takes arrays."
            )
        return self._action_converter.index_of(inputs[0]), True

    def advance(self, inputs: Inputs, actions: Any, active: Mask) -> tuple[Floats, Indices]:
        values = inputs[:, 0].tolist()
        if actions is None:
            for value in values:
                self._action_converter.check_recorded(value)
        rewards = [0.0] * self.num_envs
        end_reasons = [0] * self.num_envs
        env_ids = np.flatnonzero(active).tolist()
        decode = self._action_converter.decode
        with wrap_user_errors(self.task.name, INTERFACE):
            if self._in_processes:
                for env_id in env_ids:
                    self.instances[env_id].send("step", decode(values[env_id]))
                results = [self.instances[env_id].receive() for env_id in env_ids]
            else:
                results = [self.instances[env_id].step(decode(values[env_id])) for env_id in env_ids]
            for env_id, result in zip(env_ids, results, strict=True):
                rewards[env_id], end_reasons[env_id] = self._add_step(env_id, values[env_id], result)
        return np.array(rewards)[:, None], np.array(end_reasons, np.int64)

    def _add_step(self, env_id: int, value: Any, result: Any) -> tuple[float, int]:
        """Keep an input and what an instance's `step` returned for it. Return the reward and the EndReason."""
        self._inputs[env_id].append(value)
        self._frames[env_id] = len(self._inputs[env_id])
        self._observations[env_id], reward, terminated, truncated, info = result
        self._keep_info(env_id, info)
        if not math.isfinite(reward):
            raise RamcadeError(f"{self.task.name} gave a reward of {reward}, and nothing can be learned from that.")
        self._returns[env_id] += float(reward)
        return float(reward), self._end_reason(env_id, terminated, info) if terminated or truncated else 0

    def _keep_info(self, env_id: int, info: Any) -> None:
        self._infos[env_id] = info = info if isinstance(info, dict) else {}
        self._gives_masks = self._gives_masks or "action_mask" in info

    def _end_reason(self, env_id: int, terminated: bool, info: Info) -> EndReason:
        """Return why an episode ended. Success is the env's `is_success`, or else a classic env's goal.

        The reward threshold is the last resort: it is meant for a mean, and for the env's default arguments.
        """
        self._reports_success |= info.get("is_success") is not None
        success = info.get("is_success", self.instances[env_id].succeeded(terminated))
        if success is None and self._description.reward_threshold is not None:
            success = self._returns[env_id] >= self._description.reward_threshold
        if not terminated:
            return EndReason.SUCCESS_AT_LIMIT if success else EndReason.TIME_LIMIT
        if success is None:
            return EndReason.TERMINATED
        return EndReason.SUCCESS if success else EndReason.FAILURE

    def observe(self, env_ids: Indices, out: Arrays) -> None:
        if out:
            for name, batch in self._converter.convert([self._observations[i] for i in env_ids.tolist()]).items():
                out[name][env_ids] = batch

    @property
    def frames(self) -> Indices:
        return self._frames

    def render(self, env_id: int) -> Bytes:
        if not self._renders:
            raise RamcadeError("A Gymnasium env draws only if it is made with render_mode='rgb_array'.")
        frame: Bytes = self.instances[env_id].render()
        return frame

    def close(self) -> None:
        self._opened.close()

    # What is known about the envs

    @property
    def has_success(self) -> bool:
        return self._reports_success or self._description.has_goal or self._description.reward_threshold is not None

    def info(self, mask: Mask) -> Info:
        if not any(self._infos):
            return {}
        return batch_info([info if wanted else {} for info, wanted in zip(self._infos, mask.tolist(), strict=True)])

    def action_masks(self, info: Info | None = None) -> Mask | None:
        if not self._gives_masks:
            return None
        infos = self._infos if info is None else unbatch_info(info, self.num_envs)
        given = [each.get("action_mask") for each in infos]
        return self._action_converter.masks(given)

    def native_observation(self, env_id: int, observation: Any) -> Any:
        return self._observations[env_id] if self.task.stack == 1 else observation

    def from_native_action(self, action: Any) -> Any:
        return self._look_up_action(action, self._action_converter.choices) if self.action_names else [action]

    def render_text(self, observation: Any) -> str | None:
        text: str | None = self.instances[0].render_text(observation)
        return text

    def transitions(self) -> Iterator[tuple[int, int, float, int, float, bool]] | None:
        return self._read_transitions() if self._description.has_transitions else None

    def _read_transitions(self) -> Iterator[tuple[int, int, float, int, float, bool]]:
        table = self.instances[0].transition_table()
        space: Any = self._description.observation_space
        for state in range(space.n):
            for action, (native_action,) in enumerate(self._action_converter.choices):
                for probability, next_state, reward, terminated in table[space.start + state][native_action]:
                    yield state, action, probability, next_state - space.start, reward, terminated

    # Saving and restoring

    def check_restorable(self) -> None:
        if any(self._was_given_options):
            raise RamcadeError("A Gymnasium env is restored by replay from its seed, which leaves out reset's options.")

    def get_state(self) -> Arrays:
        return {
            f"actions.{env_id}": np.array(inputs or np.zeros(0, np.int64)) for env_id, inputs in enumerate(self._inputs)
        }

    def set_state(self, state: Arrays, seeds: Indices) -> bool:
        """Replay each episode from its seed."""
        self.reset(np.arange(self.num_envs), seeds, {})
        with wrap_user_errors(self.task.name, INTERFACE):
            for env_id, instance in enumerate(self.instances):
                for value in state[f"actions.{env_id}"].tolist():
                    self._add_step(env_id, value, instance.step(self._action_converter.decode(value)))
        if not (self._observes(strip_prefix("seen", state)) and np.allclose(self._returns, state["paid"][:, 0])):
            message = f"{self.task.title} does not repeat itself from a seed, so it goes on differently."
            warnings.warn(message, RamcadeWarning, stacklevel=2)
        return True

    def _observes(self, stacks: Arrays) -> bool:
        """Return whether the envs' observations are the newest in these frame stacks."""
        current = self._converter.convert(self._observations)
        newest = {name: stack[:, -1] if self.task.stack > 1 else stack for name, stack in stacks.items()}
        return all(np.array_equal(current[name], part) for name, part in newest.items())


def _local_instance(task: GymTask, render_mode: str | None) -> Instance:
    """Return an instance in this process, unless its env says that instances would share their state."""
    env = make_instance(task, render_mode)
    if env.metadata.get("one_instance"):
        env.close()
        raise InstanceLimitError("Its metadata says so.")
    return Instance(env)
