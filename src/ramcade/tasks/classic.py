"""What Gymnasium's classic envs say only in their documentation: their actions' names, and their goals."""

import json
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from ramcade.errors import RamcadeError

Env = gymnasium.Env[Any, Any]


@dataclass(frozen=True)
class ClassicEnv:
    """The defaults are those of an env about which nothing is known."""

    action_names: tuple[str, ...] = ()
    has_goal: bool = False
    """If so, an episode terminates only by reaching it, unless a subclass says otherwise."""

    def succeeded(self, env: Env, terminated: bool) -> bool | None:
        """Return whether the episode that has just ended reached the goal, or None if there is no known goal."""
        return terminated if self.has_goal else None

    def check_reproducible(self, env: Env) -> None:
        """Refuse arguments with which two instances of the env would differ."""

    def render_text(self, env: Env, observation: Any) -> str | None:
        return None


class CartPole(ClassicEnv):
    def succeeded(self, env: Env, terminated: bool) -> bool:
        return not terminated


class FrozenLake(ClassicEnv):
    def succeeded(self, env: Env, terminated: bool) -> bool:
        return bool(env.get_wrapper_attr("desc").flat[env.get_wrapper_attr("s")] == b"G")

    def check_reproducible(self, env: Env) -> None:
        given = env.spec.kwargs if env.spec else {}
        if given.get("desc") is None and given.get("map_name", "") is None:
            rows = ["".join(row) for row in env.get_wrapper_attr("desc").astype(str)]
            argument = json.dumps(rows, separators=(",", ":"))
            raise RamcadeError(
                "With no map, FrozenLake draws a new one whenever it is made, so an agent would be evaluated on a lake "
                f"that it never saw. Give a map, such as this one: --set 'env.desc={argument}'"
            )

    def render_text(self, env: Env, observation: Any) -> str | None:
        """Return the map, with brackets round the player. Of a stack of observations, the latest counts."""
        if env.observation_space is not env.unwrapped.observation_space:
            return None
        rows = env.get_wrapper_attr("desc").astype(str).tolist()
        player = divmod(int(np.ravel(observation)[-1]), len(rows[0]))
        lines = []
        for y, row in enumerate(rows):
            lines.append(
                "".join(f"[{cell}]" if (y, x) == player else f" {cell} " for x, cell in enumerate(row)).rstrip()
            )
        return "\n".join(lines)


_CLASSIC_ENVS = {
    "AcrobotEnv": ClassicEnv(has_goal=True),
    "BlackjackEnv": ClassicEnv(("stick", "hit")),
    "CartPoleEnv": CartPole(("left", "right"), has_goal=True),
    "CliffWalkingEnv": ClassicEnv(("up", "right", "down", "left"), has_goal=True),
    "FrozenLakeEnv": FrozenLake(("left", "down", "right", "up"), has_goal=True),
    "MountainCarEnv": ClassicEnv(("left", "coast", "right"), has_goal=True),
    "TaxiEnv": ClassicEnv(("south", "north", "east", "west", "pick up", "drop off"), has_goal=True),
}


def classic_env_of(entry_point: Any) -> ClassicEnv:
    """Return what is known of an env, given its class or its entry point as `module:Class`."""
    if isinstance(entry_point, type):
        entry_point = f"{entry_point.__module__}:{entry_point.__name__}"
    module, _, name = str(entry_point).partition(":")
    return _CLASSIC_ENVS.get(name, ClassicEnv()) if module.startswith("gymnasium.") else ClassicEnv()
