"""The backend of a Gymnasium env: one instance for each env of the batch, stepped in turn."""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from ramcade.envs.backend import Backend, EndReason, Inputs
from ramcade.envs.gym.instance import INTERFACE, ONE_INSTANCE, FlattenActions, InstanceLimitError, make_instance, render
from ramcade.envs.gym.observations import ObservationConverter, max_envs
from ramcade.envs.images import ImageFormat
from ramcade.errors import RamcadeError, RamcadeWarning, wrap_user_errors
from ramcade.tasks.classic import classic_env_of
from ramcade.tasks.gym import GymTask
from ramcade.types import Arrays, Bytes, Floats, Indices, Info, Mask, strip_prefix


class GymBackend(Backend):
    """Each episode is seeded anew, so its seed and actions are all that a recording or a checkpoint needs.

    An input is an action of the env's own Discrete space, which may start at a number other than 0.
    """

    task: GymTask
    reward_terms = ["reward"]  # noqa: RUF012 (never changed)
    may_limit_instances = True

    @classmethod
    def create(cls, task: GymTask, num_envs: int, threads: int | None, render: bool, allow_fewer: bool) -> Self:
        render_mode = "rgb_array" if render else None
        with ExitStack() as opened:  # It closes the instances if anything here fails.
            instances = [opened.enter_context(make_instance(task, render_mode))]
            num_envs = min(num_envs, max_envs(task, instances[0].observation_space, 1 if allow_fewer else num_envs))
            try:
                while len(instances) < num_envs:
                    instances.append(opened.enter_context(make_instance(task, render_mode)))
            except InstanceLimitError:
                if not allow_fewer:
                    raise
            backend = cls(task, instances, render)
            backend._opened = opened.pop_all()
        return backend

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

    def __init__(self, task: GymTask, instances: list[Any], render: bool) -> None:
        self.task = task
        self.instances = instances
        self.num_envs = len(instances)
        self._renders = render
        self._opened = ExitStack()
        example = instances[0]
        self.frame_rate = example.metadata.get("render_fps", 30)
        self._classic = classic_env_of(type(example.unwrapped))
        self._reward_threshold = example.spec.reward_threshold if example.spec else None
        self._reports_success = False

        self._first_action = int(example.action_space.start)
        if isinstance(example, FlattenActions):
            self._native_actions = example.combinations
        else:
            self._native_actions = [(self._first_action + index,) for index in range(example.action_space.n)]
        if self._classic.action_names and example.action_space is example.unwrapped.action_space:
            self.action_names = list(self._classic.action_names)
        else:
            self.action_names = [",".join(map(str, action)) for action in self._native_actions]

        self._converter = ObservationConverter(task.name, example.observation_space)
        self.observation_spaces = self._converter.spaces if task.observations else {}
        self.dict_observations = isinstance(example.observation_space, spaces.Dict)

        self._observations: list[Any] = [None] * self.num_envs  # The latest, as each instance gave it.
        self._actions: list[list[int]] = [[] for _ in instances]  # Those of the episode so far.
        self._returns = [0.0] * self.num_envs
        self._frames = np.zeros(self.num_envs, np.int64)

    @cached_property
    def image_formats(self) -> dict[str, ImageFormat]:
        formats = super().image_formats
        example = self.instances[0]
        if not example.has_wrapper_attr("stack_size"):
            return formats
        # FrameStackObservation's stack of vectors may have the shape of a grey image.
        frames = (example.get_wrapper_attr("stack_size"),)
        return {
            name: each for name, each in formats.items() if (self.observation_spaces[name].shape or ())[:-1] != frames
        }

    # Playing

    def check_reset_options(self, options: Info, recording: bool) -> None:
        if "reset_mask" in options:
            raise RamcadeError("reset_mask belongs in the options of a whole vector env, and not in those of one env.")
        if recording and options:
            name = next(iter(options))
            raise RamcadeError(f"A recording cannot keep the reset option {name!r}, so it would not replay.")

    def reset(self, env_ids: Indices, seeds: Indices, options: Info) -> None:
        for env_id, seed in zip(env_ids.tolist(), seeds.tolist(), strict=True):
            try:
                self._observations[env_id], _ = self.instances[env_id].reset(seed=seed, options=options or None)
            except RamcadeError as error:
                if env_id == 0 or options or self._observations[env_id] is not None:
                    raise
                raise RamcadeError(f"{error}. Only its first instance could be reset. {ONE_INSTANCE}") from error
            self._actions[env_id] = []
            self._returns[env_id] = 0
            self._frames[env_id] = 0

    def encode(self, actions: Any, seeds: Indices) -> Inputs:
        return self._first_action + self.action_indices(actions)[:, None]

    def nearest_action(self, inputs: Inputs) -> tuple[int, bool]:
        return int(inputs[0]) - self._first_action, True

    def advance(self, inputs: Inputs, actions: Any, active: Mask) -> tuple[Floats, Indices]:
        (native_actions,) = inputs.T.tolist()
        if actions is None:
            for action in native_actions:
                if not self.instances[0].action_space.contains(action):
                    raise RamcadeError(f"The recording holds the action {action}, which {self.task.name} lacks.")
        rewards = [0.0] * self.num_envs
        end_reasons = [0] * self.num_envs
        with wrap_user_errors(self.task.name, INTERFACE):
            for env_id, is_active in enumerate(active.tolist()):
                if is_active:
                    rewards[env_id], end_reasons[env_id] = self._step(env_id, native_actions[env_id])
        return np.array(rewards)[:, None], np.array(end_reasons, np.int64)

    def _step(self, env_id: int, action: int) -> tuple[float, int]:
        self._actions[env_id].append(action)
        self._frames[env_id] = len(self._actions[env_id])
        self._observations[env_id], reward, terminated, truncated, info = self.instances[env_id].step(action)
        if not math.isfinite(reward):
            raise RamcadeError(f"{self.task.name} gave a reward of {reward}, and nothing can be learned from that.")
        self._returns[env_id] += float(reward)
        return float(reward), self._end_reason(env_id, terminated, info) if terminated or truncated else 0

    def _end_reason(self, env_id: int, terminated: bool, info: Info) -> EndReason:
        """Return why an episode ended. Success is the env's `is_success`, or else a classic env's goal.

        The reward threshold is the last resort: it is meant for a mean, and for the env's default arguments.
        """
        self._reports_success |= info.get("is_success") is not None
        success = info.get("is_success", self._classic.succeeded(self.instances[env_id], terminated))
        if success is None and self._reward_threshold is not None:
            success = self._returns[env_id] >= self._reward_threshold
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
        return render(self.instances[env_id])

    def close(self) -> None:
        self._opened.close()

    # What is known about the envs

    @property
    def has_success(self) -> bool:
        return self._reports_success or self._classic.has_goal or self._reward_threshold is not None

    def native_observation(self, env_id: int, observation: Any) -> Any:
        return self._observations[env_id] if self.task.stack == 1 else observation

    def from_native_action(self, action: Any) -> Any:
        return self._look_up_action(action, self._native_actions)

    def render_text(self, observation: Any) -> str | None:
        return self._classic.render_text(self.instances[0], observation)

    def transitions(self) -> Iterator[tuple[int, int, float, int, float, bool]] | None:
        return self._read_transitions() if hasattr(self.instances[0].unwrapped, "P") else None

    def _read_transitions(self) -> Iterator[tuple[int, int, float, int, float, bool]]:
        table = self.instances[0].get_wrapper_attr("P")
        space = self.instances[0].observation_space
        for state in range(space.n):
            for action, (native_action,) in enumerate(self._native_actions):
                for probability, next_state, reward, terminated in table[space.start + state][native_action]:
                    yield state, action, probability, next_state - space.start, reward, terminated

    # Saving and restoring

    def get_state(self) -> Arrays:
        return {f"actions.{env_id}": np.array(actions, np.int64) for env_id, actions in enumerate(self._actions)}

    def set_state(self, state: Arrays, seeds: Indices) -> bool:
        """Replay each episode from its seed."""
        self.reset(np.arange(self.num_envs), seeds, {})
        with wrap_user_errors(self.task.name, INTERFACE):
            for env_id in range(self.num_envs):
                for action in state[f"actions.{env_id}"].tolist():
                    self._step(env_id, action)
        if not self._observes(strip_prefix("seen", state)):
            message = f"{self.task.name} does not repeat itself from a seed, so it goes on differently."
            warnings.warn(message, RamcadeWarning, stacklevel=2)
        return True

    def _observes(self, stacks: Arrays) -> bool:
        """Return whether the envs' observations are the newest in these frame stacks."""
        current = self._converter.convert(self._observations)
        newest = {name: stack[:, -1] if self.task.stack > 1 else stack for name, stack in stacks.items()}
        return all(np.array_equal(current[name], part) for name, part in newest.items())
