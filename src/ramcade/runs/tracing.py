"""Each step of an evaluation, kept so that a person can read what happened."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ramcade.envs.adapter import GymnasiumEnv
from ramcade.envs.base import Env, Step
from ramcade.envs.blocks import BlockEnv
from ramcade.envs.toys import text_grid
from ramcade.errors import RamcadeError
from ramcade.games.blocks import MINERL

VALUES_SHOWN = 8
VALUES_KEPT = 16_384
"""Enough for all of a console's RAM. Of a picture, only the shape is kept."""


@dataclass(frozen=True)
class Moment:
    observation: Any
    """What the policy saw."""
    action: int
    action_name: str
    reward: float
    next_observation: Any
    ending: str
    """Empty while the episode goes on."""


@dataclass(frozen=True)
class Trace:
    """One episode. Print it to read it."""

    steps: list[Moment]
    grids: list[str]
    """Where the env is a grid: the map at the start, and after each step."""

    def __str__(self) -> str:
        lines = self.grids[:1]
        for number, step in enumerate(self.steps, 1):
            action = step.action_name if step.action_name == str(step.action) else f"{step.action} ({step.action_name})"
            lines.append(
                f"step {number}: observation {_brief(step.observation)}, action {action}, reward {step.reward:g}"
                + (f", ending {step.ending}" if step.ending else "")
            )
            lines += self.grids[number : number + 1]
        return "\n".join(lines)

    def rows(self) -> list[dict[str, Any]]:
        """The steps as JSON can hold them."""
        return [{name: _listed(value) for name, value in vars(step).items()} for step in self.steps]


class Tracer:
    """Follows a batch of envs, and files each episode under its seed."""

    def __init__(self, envs: Env) -> None:
        if isinstance(envs, BlockEnv) and MINERL in (*envs.task.obs, *envs.task.actions):
            raise RamcadeError("A trace cannot show MineRL's dictionaries. Use --obs compact and --actions basic.")
        self._envs = envs
        self._under_way: list[list[Moment]] = [[] for _ in range(envs.num_envs)]
        self.traces: dict[int, Trace] = {}

    def note(self, observations: Any, actions: Any, result: Step) -> None:
        """Call it after each step, while `envs.finished` holds just the episodes which that step ended."""
        (following, rewards, terminated, truncated, info), finished = result, iter(self._envs.finished)
        for lane, steps in enumerate(self._under_way):
            episode = next(finished) if terminated[lane] or truncated[lane] else None
            seen = steps[-1].next_observation if steps else _kept(observations, lane)
            after = _kept(info["final_obs"][lane], ...) if episode else _kept(following, lane)
            action, ending = int(actions[lane]), episode.outcome.ending if episode else ""
            name = self._envs.action_names[action]
            steps.append(Moment(seen, action, name, float(rewards[lane]), after, ending))
            if episode:
                self.traces[episode.seed], self._under_way[lane] = Trace(steps, self._grids(steps)), []

    def _grids(self, steps: list[Moment]) -> list[str]:
        if not isinstance(self._envs, GymnasiumEnv):
            return []
        seen = [steps[0].observation, *(step.next_observation for step in steps)]
        return [grid for observation in seen if (grid := text_grid(self._envs.envs[0], observation))]


def _kept(observations: Any, lane: Any) -> Any:
    if isinstance(observations, dict):
        return {name: _kept(part, lane) for name, part in observations.items()}
    values = np.asarray(observations)[lane]
    return values.copy() if values.size <= VALUES_KEPT else f"<{' x '.join(map(str, values.shape))} values>"


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _listed(part) for name, part in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _brief(observation: Any) -> str:
    if isinstance(observation, dict):
        return "{" + ", ".join(f"{name}: {_brief(part)}" for name, part in observation.items()) + "}"
    if isinstance(observation, str) or not observation.ndim:
        return str(observation)
    shown = [
        f"{value:.3f}" if isinstance(value, float) else str(value) for value in observation.flat[:VALUES_SHOWN].tolist()
    ]
    more = f" ... {observation.size:,} values" if observation.size > VALUES_SHOWN else ""
    return f"[{' '.join(shown)}{more}]"
