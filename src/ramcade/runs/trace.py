"""Each step of an evaluation, kept so that a person can read what happened."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ramcade.envs.timestep import TimeStep
from ramcade.envs.vector import VectorEnv

VALUES_SHOWN = 8
VALUES_KEPT = 16_384
"""Enough for all of a console's RAM. Of an image, only the shape is kept."""


@dataclass(frozen=True)
class Transition:
    observation: Any
    action: Any
    """An index, or a list if actions are arrays."""
    action_name: str
    reward: float
    next_observation: Any
    ending: str
    """Empty while the episode goes on."""


@dataclass(frozen=True)
class Trace:
    """The transitions of one episode. Print it to read it."""

    steps: list[Transition]
    grids: list[str]
    """If the env can be drawn as text: that text at the start, and after each step."""

    def __str__(self) -> str:
        lines = self.grids[:1]
        for number, step in enumerate(self.steps, 1):
            action = step.action_name if step.action_name == str(step.action) else f"{step.action} ({step.action_name})"
            line = (
                f"step {number}: observation {_abbreviate(step.observation)}, action {action}, reward {step.reward:g}"
            )
            lines.append(f"{line}, ending {step.ending}" if step.ending else line)
            lines += self.grids[number : number + 1]
        return "\n".join(lines)

    def rows(self) -> list[dict[str, Any]]:
        """Return the transitions as JSON values."""
        return [{name: _to_json(value) for name, value in vars(step).items()} for step in self.steps]


class Tracer:
    """Follows `run_episodes`, and keeps each episode's trace under its seed."""

    def __init__(self, envs: VectorEnv) -> None:
        envs.task.require_arrays("A trace")
        self._envs = envs
        self._under_way: list[list[Transition]] = [[] for _ in range(envs.num_envs)]
        self.traces: dict[int, Trace] = {}

    def add_step(self, observations: Any, actions: Any, step: TimeStep) -> None:
        for env_id, transitions in enumerate(self._under_way):
            episode, action = step.episodes.get(env_id), np.asarray(actions[env_id]).tolist()
            names = self._envs.action_names
            transition = Transition(
                observation=transitions[-1].next_observation if transitions else _copy_row(observations, env_id),
                action=action,
                action_name=names[action] if names else str(action),
                reward=float(step.rewards[env_id]),
                next_observation=_copy_row(step.observations, env_id),
                ending=episode.outcome.ending if episode else "",
            )
            transitions.append(transition)
            if episode:
                self.traces[episode.seed] = Trace(transitions, self._grids(transitions))
                self._under_way[env_id] = []

    def _grids(self, transitions: list[Transition]) -> list[str]:
        observations = [transitions[0].observation, *(each.next_observation for each in transitions)]
        return [grid for observation in observations if (grid := self._envs.backend.render_text(observation))]


def _copy_row(observations: Any, env_id: int) -> Any:
    if isinstance(observations, dict):
        return {name: _copy_row(part, env_id) for name, part in observations.items()}
    values = observations[env_id]
    return values.copy() if values.size <= VALUES_KEPT else f"<{' x '.join(map(str, values.shape))} values>"


def _to_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _to_json(part) for name, part in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _abbreviate(observation: Any) -> str:
    if isinstance(observation, dict):
        return "{" + ", ".join(f"{name}: {_abbreviate(part)}" for name, part in observation.items()) + "}"
    if isinstance(observation, str) or not observation.ndim:
        return str(observation)
    values = observation.flat[:VALUES_SHOWN].tolist()
    shown = " ".join(f"{value:.3f}" if isinstance(value, float) else str(value) for value in values)
    return f"[{shown} ... {observation.size:,} values]" if observation.size > VALUES_SHOWN else f"[{shown}]"
