"""Planning from an env's transition table, with no trial and error: value iteration and policy iteration (Sutton and
Barto, 2018, chapter 4)."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from ramcade.agents.base import AgentSettings, Metrics
from ramcade.agents.tabular import TableAgent
from ramcade.envs.adapter import GymnasiumEnv
from ramcade.envs.base import Arrays, Env
from ramcade.errors import RamcadeError

SHOWN_STEPS = 200
"""Each env then plays the plan for this long, so that the run has episodes to show."""

Values = NDArray[np.floating[Any]]

_OUTCOME = np.dtype([("entry", int), ("chance", float), ("next_state", int), ("reward", float), ("ends", bool)])


class PlannerSettings(AgentSettings):
    discount: float = Field(0.99, ge=0, le=0.9999)
    """What a reward is worth one step earlier. At 1, standing still would look as good as making for the goal."""
    tolerance: float = Field(1e-10, ge=1e-14)
    """Sweeps stop once no value changes by more than this share of the largest."""


class Planner(TableAgent):
    Settings = PlannerSettings
    settings: PlannerSettings

    def __init__(self, envs: Env, settings: PlannerSettings, seed: int, device: torch.device) -> None:
        if not isinstance(envs, GymnasiumEnv) or not hasattr(envs.envs[0].unwrapped, "P"):
            raise RamcadeError(
                f"Planning needs a table of transitions, `env.P`, as FrozenLake has. {envs.task.game} has none: "
                "use an agent that learns by trial, such as q-learning or ppo."
            )
        super().__init__(envs, settings, seed, device)
        self._outcomes = _read_table(envs, *self.q.shape)
        self.sweeps = 0

    @abstractmethod
    def plan(self) -> Values:
        """The value of each state under the best policy."""

    def look_ahead(self, values: Values) -> Values:
        """Each action's expected reward and the value of where it leads, (states, actions)."""
        o = self._outcomes
        worth = o["chance"] * (o["reward"] + self.settings.discount * values[o["next_state"]] * ~o["ends"])
        return np.asarray(np.bincount(o["entry"], worth, self.q.size), float).reshape(self.q.shape)

    def settle(self, values: Values, sweep: Callable[[Values], Values]) -> Values:
        """Sweep until the values stop changing."""
        while True:
            before, values = values, sweep(values)
            self.sweeps += 1
            if np.abs(values - before).max() <= self.settings.tolerance * np.abs(values).max():
                return values

    def learn(self) -> Metrics:
        self.q[:] = self.look_ahead(self.plan())
        for _ in range(SHOWN_STEPS):
            self.envs.step(self.q[self.states(self.envs.observation)].argmax(axis=1))
        self.finished = True
        return {"sweeps": self.sweeps}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self.finished = self.envs.total_steps > 0


class ValueIteration(Planner):
    """A state is worth as much as its best action."""

    def plan(self) -> Values:
        return self.settle(np.zeros(len(self.q)), lambda values: self.look_ahead(values).max(axis=1))


class PolicyIteration(Planner):
    """Find what a policy is worth, switch to any action that then looks better, and repeat."""

    def plan(self) -> Values:
        states = np.arange(len(self.q))
        values: Values = np.zeros(len(states))
        actions = np.zeros_like(states)
        while True:
            values = self.settle(values, lambda values: self.look_ahead(values)[states, actions])
            q = self.look_ahead(values)
            # A gain within the error of the values is a tie, and switching on ties might never end.
            error = 2 * self.settings.tolerance * np.abs(values).max() / (1 - self.settings.discount)
            better = q.max(axis=1) > q[states, actions] + error
            if not better.any():
                return values
            actions[better] = q.argmax(axis=1)[better]


def _read_table(envs: GymnasiumEnv, states: int, actions: int) -> NDArray[np.void]:
    """One row for each thing that can follow each action in each state."""
    game, first = envs.task.game, getattr(envs.single_observation_space, "start", 0)
    if envs.task.stack > 1:
        raise RamcadeError("A plan is made for single states. Remove --stack.")
    table = envs.envs[0].get_wrapper_attr("P")
    shape = "P[state][action] must list (probability, next state, reward, terminated), with probabilities that sum to 1"
    try:
        rows = [
            (state * actions + action, chance, after - first, reward, ends)
            for state in range(states)
            for action, (own,) in enumerate(envs.own_actions)
            for chance, after, reward, ends in table[first + state][own]
        ]
        outcomes = np.array(rows, _OUTCOME)
    except (LookupError, TypeError, ValueError) as error:
        raise RamcadeError(f"Cannot read the transition table of {game} ({error!r}). {shape}.") from error
    sound = (
        np.isin(outcomes["next_state"], np.arange(states)) & np.isfinite(outcomes["reward"]) & (outcomes["chance"] >= 0)
    )
    if not sound.all() or not np.allclose(np.bincount(outcomes["entry"], outcomes["chance"], states * actions), 1):
        raise RamcadeError(f"The transition table of {game} does not fit the env. {shape}.")
    return outcomes
