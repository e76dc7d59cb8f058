"""What Gymnasium's teaching envs mean by their numbers, which they say only in their documentation."""

import json
from typing import Any

import gymnasium
import numpy as np

from ramcade.errors import RamcadeError

_ACTIONS = {
    "BlackjackEnv": ["stick", "hit"],
    "CartPoleEnv": ["left", "right"],
    "CliffWalkingEnv": ["up", "right", "down", "left"],
    "FrozenLakeEnv": ["left", "down", "right", "up"],
    "MountainCarEnv": ["left", "coast", "right"],
    "TaxiEnv": ["south", "north", "east", "west", "pick up", "drop off"],
}
_END_AT_THE_GOAL = {"AcrobotEnv", "CliffWalkingEnv", "MountainCarEnv", "TaxiEnv"}


def action_meanings(env: gymnasium.Env[Any, Any]) -> list[str] | None:
    return _ACTIONS.get(_kind(env)) if env.action_space is env.unwrapped.action_space else None


def won(env: gymnasium.Env[Any, Any], terminated: bool) -> bool | None:
    """Whether the episode that has just ended reached the env's aim, or None if we do not know its aim."""
    kind = _kind(env)
    if kind == "FrozenLakeEnv":
        return bool(env.get_wrapper_attr("desc").flat[env.get_wrapper_attr("s")] == b"G")
    if kind == "CartPoleEnv":
        return not terminated
    return terminated if kind in _END_AT_THE_GOAL else None


def check_repeatable(env: gymnasium.Env[Any, Any]) -> None:
    given = env.spec.kwargs if env.spec else {}
    if _kind(env) == "FrozenLakeEnv" and given.get("desc") is None and given.get("map_name", "") is None:
        drawn = json.dumps(["".join(row) for row in env.get_wrapper_attr("desc").astype(str)], separators=(",", ":"))
        raise RamcadeError(
            "With no map, FrozenLake draws a new one whenever it is made, so an agent would be judged on a lake that "
            f"it never saw. Give a map, such as this one: --set 'env.desc={drawn}'"
        )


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
