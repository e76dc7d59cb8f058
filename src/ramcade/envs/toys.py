"""What Gymnasium's teaching envs mean by their numbers, which they say only in their documentation."""

from typing import Any

import gymnasium
import numpy as np

_ACTIONS = {
    "BlackjackEnv": ["stick", "hit"],
    "CartPoleEnv": ["left", "right"],
    "CliffWalkingEnv": ["up", "right", "down", "left"],
    "FrozenLakeEnv": ["left", "down", "right", "up"],
    "MountainCarEnv": ["left", "coast", "right"],
    "TaxiEnv": ["south", "north", "east", "west", "pick up", "drop off"],
}


def action_meanings(env: gymnasium.Env[Any, Any]) -> list[str] | None:
    return _ACTIONS.get(_kind(env)) if env.action_space is env.unwrapped.action_space else None


def text_grid(env: gymnasium.Env[Any, Any], observation: Any) -> str | None:
    """FrozenLake's map, with brackets round the player. Of a stack of observations, the latest counts."""
    if _kind(env) != "FrozenLakeEnv" or env.observation_space is not env.unwrapped.observation_space:
        return None
    rows = env.get_wrapper_attr("desc").astype(str).tolist()
    here = divmod(int(np.ravel(observation)[-1]), len(rows[0]))
    marked = (
        [f"[{cell}]" if (y, x) == here else f" {cell} " for x, cell in enumerate(row)] for y, row in enumerate(rows)
    )
    return "\n".join("".join(row).rstrip() for row in marked)


def _kind(env: gymnasium.Env[Any, Any]) -> str:
    kind = type(env.unwrapped)
    return kind.__name__ if kind.__module__.startswith("gymnasium.") else ""
