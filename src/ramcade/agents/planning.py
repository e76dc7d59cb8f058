"""Dynamic programming on a known MDP: value iteration and policy iteration (Sutton and Barto, 2018, chapter 4)."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ramcade.agents.base import AgentSettings, Metrics
from ramcade.agents.tabular import TableAgent
from ramcade.envs.vector import VectorEnv
from ramcade.envs.wrapped import AnyEnvs
from ramcade.errors import RamcadeError
from ramcade.policies.spec import InputSpecs
from ramcade.types import Floats

DEMONSTRATION_STEPS = 200
"""After planning, each env plays the policy for this long, so that the run has episodes to show."""

_TRANSITION = np.dtype(
    [("state", int), ("action", int), ("probability", float), ("next_state", int), ("reward", float), ("ends", bool)]
)
_TABLE_FORMAT = (
    "P[state][action] must list (probability, next state, reward, terminated), with probabilities that sum to 1"
)


class PlannerSettings(AgentSettings):
    discount: float = Field(0.99, ge=0, le=0.9999)
    """Discount factor (gamma). At 1, standing still would look as good as making for the goal."""
    tolerance: float = Field(1e-10, ge=1e-14)
    """Sweeps stop once no value changes by more than this fraction of the largest."""


class Planner(TableAgent):
    Settings = PlannerSettings
    settings: PlannerSettings
    learns_from_rewards = False

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: PlannerSettings, seed: int, device: str) -> None:
        if envs.backend.transitions() is None:
            raise RamcadeError(
                f"Planning needs a table of transitions, `env.P`, as FrozenLake has. {envs.task.name} has none: "
                "use a model-free agent, such as q-learning or ppo."
            )
        if not isinstance(envs, VectorEnv):
            raise RamcadeError("Planning reads the game's own table of transitions, so it cannot use a wrapper.")
        super().__init__(envs, inputs, settings, seed, device)
        self._transitions = _read_transitions(envs, *self.q.shape)
        self.sweeps = 0

    @abstractmethod
    def optimal_values(self) -> Floats:
        """Return each state's value under the optimal policy."""

    def bellman_backup(self, values: Floats) -> Floats:
        """Return the Q-values that these state values imply, shape (states, actions)."""
        rows = self._transitions
        next_values = self.settings.discount * values[rows["next_state"]] * ~rows["ends"]
        expected = rows["probability"] * (rows["reward"] + next_values)
        entries = rows["state"] * self.num_actions + rows["action"]
        return np.asarray(np.bincount(entries, expected, self.q.size), float).reshape(self.q.shape)

    def sweep_until_converged(self, values: Floats, sweep: Callable[[Floats], Floats]) -> Floats:
        while True:
            previous, values = values, sweep(values)
            self.sweeps += 1
            if np.abs(values - previous).max() <= self.settings.tolerance * np.abs(values).max():
                return values

    def train_iteration(self) -> Metrics:
        self.q[:] = self.bellman_backup(self.optimal_values())
        for _ in range(DEMONSTRATION_STEPS):
            q_values = self.q[self.states(self.envs.observations)]
            self.step_envs(self.spec.choose_actions(q_values, self.action_masks, None))
        return {"sweeps": self.sweeps}

    @property
    def finished(self) -> bool:
        return self.steps > 0


class ValueIteration(Planner):
    """Repeats the Bellman optimality backup: each state's value becomes that of its best action."""

    def optimal_values(self) -> Floats:
        return self.sweep_until_converged(np.zeros(len(self.q)), lambda values: self.bellman_backup(values).max(axis=1))


class PolicyIteration(Planner):
    """Alternates policy evaluation and greedy policy improvement, until the policy is stable."""

    def optimal_values(self) -> Floats:
        states = np.arange(len(self.q))
        values: Floats = np.zeros(len(states))
        policy = np.zeros_like(states)
        while True:
            values = self.sweep_until_converged(values, lambda values: self.bellman_backup(values)[states, policy])
            q_values = self.bellman_backup(values)
            # A gain within the error of the values is a tie, and switching on ties might never end.
            error = 2 * self.settings.tolerance * np.abs(values).max() / (1 - self.settings.discount)
            improves = q_values.max(axis=1) > q_values[states, policy] + error
            if not improves.any():
                return values
            policy[improves] = q_values.argmax(axis=1)[improves]


def _read_transitions(envs: AnyEnvs, num_states: int, num_actions: int) -> NDArray[np.void]:
    """Return one row for each outcome of each action in each state, or refuse a table that is not an MDP."""
    game = envs.task.name
    if envs.task.stack > 1:
        raise RamcadeError("Planning works on single states, not on frame stacks. Remove --stack.")
    try:
        rows = np.array(list(envs.backend.transitions() or ()), _TRANSITION)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RamcadeError(f"Cannot read the transition table of {game} ({error!r}). {_TABLE_FORMAT}.") from error
    valid = (
        np.isin(rows["next_state"], np.arange(num_states)) & np.isfinite(rows["reward"]) & (rows["probability"] >= 0)
    )
    totals = np.bincount(rows["state"] * num_actions + rows["action"], rows["probability"], num_states * num_actions)
    if not valid.all() or not np.allclose(totals, 1):
        raise RamcadeError(f"The transition table of {game} does not fit the env. {_TABLE_FORMAT}.")
    return rows
