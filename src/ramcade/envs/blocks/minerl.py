"""The block world behind MineRL's own dictionaries, for actions, for observations, or for both."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from ramcade.blocks import commands
from ramcade.envs.backend import Inputs
from ramcade.envs.blocks import spaces as minerl
from ramcade.envs.blocks.backend import BlockBackend
from ramcade.errors import RamcadeError
from ramcade.types import Arrays, Indices


class MineRLBackend(BlockBackend):
    @property
    def action_space(self) -> Space[Any]:
        return minerl.action_space(self.game) if self.task.dictionary_actions else super().action_space

    def encode(self, actions: Any, seeds: Indices) -> Inputs:
        if not self.task.dictionary_actions:
            return super().encode(actions, seeds)
        if not isinstance(actions, Mapping):
            raise RamcadeError(
                f"{self.task.name} takes MineRL's dictionaries, such as {{'forward': 1}}, not {actions!r:.60}. "
                "For numbered actions, name a set: actions='basic'."
            )
        return commands.spread(commands.encode(actions, self.num_envs, self.game.all_choices), self.task.frame_skip)

    def batch_action(self, action: Any) -> Any:
        # `commands.encode` broadcasts the values of a dictionary.
        return action if self.task.dictionary_actions else super().batch_action(action)

    def from_native_action(self, action: Any) -> Any:
        return action if self.task.dictionary_actions else super().from_native_action(action)

    def _spaces(self) -> dict[str, Space[Any]]:
        return minerl.observation_spaces(self.game) if self.task.dictionary_observations else super()._spaces()

    def observe(self, env_ids: Indices, out: Arrays) -> None:
        super().observe(env_ids, out)
        if self.task.dictionary_observations:
            for key, values in self.player_state(env_ids).items():
                out[key][env_ids] = values

    def assemble_space(self, parts: dict[str, Space[Any]]) -> Space[Any]:
        if not self.task.dictionary_observations:
            return super().assemble_space(parts)
        space: Space[Any] = minerl.nest(parts, spaces.Dict)
        return space

    def assemble(self, parts: Arrays) -> Any:
        if not self.task.dictionary_observations:
            return super().assemble(parts)
        # One env's values are NumPy scalars, where MineRL gives text and arrays of no dimensions.
        return minerl.nest(
            {key: str(part) if isinstance(part, str) else np.asarray(part) for key, part in parts.items()}
        )
