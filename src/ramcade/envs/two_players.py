"""Both of a console's controllers, as a PettingZoo parallel env."""

import dataclasses
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space

from ramcade.envs.console.backend import ConsoleBackend
from ramcade.envs.info import unbatch_info
from ramcade.envs.vector import RENDER_MODES, VectorEnv
from ramcade.errors import RamcadeError, missing_extra, unknown
from ramcade.seeding import seed_list
from ramcade.tasks.console import ConsoleTask
from ramcade.types import Info

try:
    from pettingzoo import ParallelEnv
except ImportError as error:
    raise missing_extra("pettingzoo", "A game for two players") from error

PLAYERS = ("player_1", "player_2")
SHARED_REWARDS = {"same": 1.0, "opposite": -1.0}
"""The second player's reward as a multiple of the first's."""
_SECOND = "player_2."
"""Begins the names of the second player's reward terms."""


def with_second_reward(task: ConsoleTask, second_reward: str | None) -> tuple[ConsoleTask, float]:
    """Return a task whose reward also has the second player's terms, and the multiple of the first's that they get."""
    if task.game.spec.players < 2:
        raise RamcadeError(f"{task.name} is for a console that has no second controller here.")
    if task.sticky:
        raise RamcadeError("Sticky actions are for one player. Remove `sticky`.")
    rewards = task.game.file.rewards
    choices = [*SHARED_REWARDS, *rewards]
    if second_reward is None and PLAYERS[1] not in rewards:
        raise RamcadeError(
            f"{task.name} has no [rewards.{PLAYERS[1]}]. Add that table, or give second_reward: 'opposite' for a "
            "zero-sum game, 'same' for a cooperative one, or the name of another of its rewards."
        )
    name = second_reward or PLAYERS[1]
    if name not in choices:
        raise RamcadeError(unknown("second_reward", name, choices))
    if name not in rewards:
        return task, SHARED_REWARDS[name]
    both = task.game.terms(task.reward) | {_SECOND + term: each for term, each in rewards[name].items()}
    file = task.game.file.model_copy(update={"rewards": rewards | {task.reward: both}})
    return dataclasses.replace(task, game=dataclasses.replace(task.game, file=file)), 0.0


class TwoPlayerEnv(ParallelEnv):  # type: ignore[misc]
    """Both players have the same observation and the same list of actions, and their episodes end together."""

    def __init__(self, envs: VectorEnv[ConsoleBackend], share_of_first_reward: float) -> None:
        self.envs = envs
        self.possible_agents = list(PLAYERS)
        self.agents: list[str] = []
        self.render_mode = envs.render_mode
        self.metadata = {
            "name": envs.task.title,
            "render_modes": RENDER_MODES,
            "render_fps": envs.metadata["render_fps"],
        }
        self.observation_spaces = {player: deepcopy(envs.single_observation_space) for player in PLAYERS}
        self.action_spaces = {player: deepcopy(envs.single_action_space) for player in PLAYERS}
        self.state_space = envs.single_observation_space
        self._share_of_first_reward = share_of_first_reward
        self._is_second = np.array([term.startswith(_SECOND) for term in envs.backend.reward_terms], bool)

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[dict[str, Any], dict[str, Info]]:
        """`options` may hold `start` and `idle`. PettingZoo's convention is to ignore any other."""
        known = {name: value for name, value in (options or {}).items() if name in self.envs.backend.reset_options}
        _, info = self.envs.reset(seed=seed_list(seed, 1), options=known)
        self.agents = list(PLAYERS)
        return self._observations(), self._infos(info)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise RamcadeError("No episode is under way. Call reset() before step().")
        if not isinstance(actions, Mapping) or actions.keys() != set(PLAYERS):
            raise RamcadeError(f"Give an action for each of {' and '.join(PLAYERS)}, not {actions!r:.80}.")
        backend = self.envs.backend
        first, second = (backend.inputs_of(backend.action_indices(np.reshape(actions[each], -1))) for each in PLAYERS)
        step = self.envs.step_inputs(first + (second << backend.task.game.spec.pad_bits))
        first_reward = float(step.reward_terms[0, ~self._is_second].sum())
        second_reward = float(step.reward_terms[0, self._is_second].sum()) + self._share_of_first_reward * first_reward
        if step.dones[0]:
            self.agents = []
        return (
            self._observations(),
            dict(zip(PLAYERS, (first_reward, second_reward), strict=True)),
            dict.fromkeys(PLAYERS, bool(step.terminated[0])),
            dict.fromkeys(PLAYERS, bool(step.truncated[0])),
            self._infos(step.info),
        )

    def state(self) -> Any:
        return self.envs.observation(0)

    def render(self) -> Any:
        return self.envs.backend.render(0) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.envs.close()

    def _observations(self) -> dict[str, Any]:
        return {player: self.envs.observation(0) for player in PLAYERS}

    def _infos(self, info: Info) -> dict[str, Info]:
        return {player: unbatch_info(info, 1)[0] for player in PLAYERS}
