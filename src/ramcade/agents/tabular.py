"""Tabular Q-learning, SARSA and Monte Carlo control (Sutton and Barto, 2018, chapters 5 and 6).

Each moves Q(state, action) towards a target, and they differ only in that target.
"""

import math
from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from ramcade.agents.base import Agent, AgentSettings, Metrics
from ramcade.envs.timestep import final_observations
from ramcade.envs.wrapped import AnyEnvs
from ramcade.policies.distributions import apply_masks
from ramcade.policies.spec import InputSpecs
from ramcade.types import Arrays, Indices, Mask

HORIZON = 32
"""Steps of each env in one iteration."""


class TabularSettings(AgentSettings):
    schedule_steps: int = Field(200_000, ge=1)
    """Env steps over which schedules anneal, and the length of a run that has no other limit."""
    learning_rate: float = Field(0.3, gt=0, le=1)
    """Initial step size (alpha)."""
    final_rate: float = Field(0.05, gt=0, le=1)
    """The step size anneals linearly to this fraction of its initial value."""
    discount: float = Field(0.99, ge=0, le=1)
    """Discount factor (gamma)."""
    epsilon_start: float = Field(1, ge=0, le=1)
    """Initial epsilon of epsilon-greedy exploration."""
    epsilon_end: float = Field(0.05, ge=0, le=1)
    """Final epsilon."""
    epsilon_share: float = Field(0.2, gt=0, le=1)
    """The fraction of `schedule_steps` over which epsilon anneals."""
    initial_value: float = Field(0, ge=-1e30, le=1e30)
    """Initial Q-value. An optimistic one, above the true values, makes the agent try every action."""


class MonteCarloSettings(TabularSettings):
    """A whole return has more variance than a one-step target, so Monte Carlo takes smaller steps and more of them."""

    schedule_steps: int = Field(400_000, ge=1)
    learning_rate: float = Field(0.03, gt=0, le=1)
    epsilon_end: float = Field(0.1, ge=0, le=1)
    epsilon_share: float = Field(0.5, gt=0, le=1)


class Transition(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    terminated: bool
    truncated: bool
    next_mask: list[bool] | None = None
    """Which actions are allowed in the next state."""


class TableAgent(Agent):
    """An agent whose policy is greedy in a Q-table."""

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: Any, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        self.spec = self.policy_spec(head="table")
        self.q = np.zeros((math.prod(self.spec.table_shape()), self.num_actions), np.float32)
        """The Q-table, shape (states, actions)."""

    def states(self, observations: Any) -> Indices:
        """Return each observation's row in the table."""
        return self.spec.table_rows(self.spec.preprocess(observations))

    def get_weights(self) -> Arrays:
        return {"actor.values": self.q.copy()}

    def set_weights(self, weights: Arrays) -> None:
        self.q[:] = weights["actor.values"]


class TabularControl(TableAgent):
    """The loop that the three algorithms share: act epsilon-greedily, and `update` on each transition."""

    Settings: ClassVar[type[AgentSettings]] = TabularSettings
    settings: TabularSettings

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: TabularSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        self.q[:] = settings.initial_value
        self.learning_rate = settings.learning_rate
        self.epsilon = settings.epsilon_start
        self.actions = self.epsilon_greedy(
            self.states(envs.observations), np.random.default_rng(seed), self.action_masks
        )
        """Chosen a step ahead, since SARSA learns from the very action that it takes next."""

    @abstractmethod
    def update(self, env_id: int, step: Transition) -> None:
        """Learn from one transition of one env."""

    def move_towards(self, state: int, action: int, target: float) -> None:
        self.q[state, action] += self.learning_rate * (target - self.q[state, action])

    def epsilon_greedy(self, states: Indices, rng: np.random.Generator, masks: Mask | None = None) -> Indices:
        """Return an action for each state, with ties broken at random."""
        q_values = apply_masks(self.q[states], masks)
        is_best = q_values == q_values.max(axis=1, keepdims=True)
        explores = rng.random((len(states), 1)) < self.epsilon
        candidates = is_best | (explores if masks is None else explores & masks)
        actions: Indices = (candidates + rng.random(q_values.shape)).argmax(axis=1)
        return actions

    def train_iteration(self) -> Metrics:
        settings = self.settings
        rng = self.iteration_rng()
        self.learning_rate = settings.learning_rate * self.anneal(1, settings.final_rate)
        progress = min(self.steps / (settings.epsilon_share * settings.schedule_steps), 1)
        self.epsilon = settings.epsilon_start + progress * (settings.epsilon_end - settings.epsilon_start)
        q_before = self.q.copy()
        states = self.states(self.envs.observations)
        for _ in range(HORIZON):
            observations, rewards, terminated, truncated, info = self.step_envs(self.actions)
            new_states = self.states(observations)
            masks = self.action_masks
            new_actions = self.epsilon_greedy(new_states, rng, masks)
            # A truncated episode would have gone on, so it bootstraps from its own last state and not from the reset.
            next_states, next_actions = new_states.copy(), new_actions.copy()
            if truncated.any():
                next_states[truncated] = self.states(final_observations(info, truncated))
                if masks is not None and (final_masks := self.final_action_masks(info)) is not None:
                    masks = np.where(truncated[:, None], final_masks, masks)
                their_masks = None if masks is None else masks[truncated]
                next_actions[truncated] = self.epsilon_greedy(next_states[truncated], rng, their_masks)
            columns = [states, self.actions, rewards, next_states, next_actions, terminated, truncated]
            if masks is not None:
                columns.append(masks)
            for env_id, row in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
                self.update(env_id, Transition(*row))
            states, self.actions = new_states, new_actions
        largest_change = float(np.abs(self.q - q_before).max())
        return {"epsilon": self.epsilon, "learning_rate": self.learning_rate, "largest_change": largest_change}

    def state_dict(self) -> Arrays:
        return super().state_dict() | {"actions": self.actions}

    def load_state_dict(self, state: Arrays) -> None:
        super().load_state_dict(state)
        self.actions = state["actions"]


class QLearning(TabularControl):
    """Off-policy TD control: the target is r + gamma * max Q(s', a')."""

    def update(self, env_id: int, step: Transition) -> None:
        next_q_values = self.q[step.next_state][step.next_mask] if step.next_mask else self.q[step.next_state]
        next_value = 0 if step.terminated else max(next_q_values.tolist())
        self.move_towards(step.state, step.action, step.reward + self.settings.discount * next_value)


class Sarsa(TabularControl):
    """On-policy TD control: the target is r + gamma * Q(s', a'), for the action a' that is really taken next."""

    def update(self, env_id: int, step: Transition) -> None:
        next_value = 0 if step.terminated else self.q[step.next_state, step.next_action]
        self.move_towards(step.state, step.action, step.reward + self.settings.discount * next_value)


class MonteCarlo(TabularControl):
    """First-visit Monte Carlo control: the target is the discounted return, known once the episode is over."""

    Settings = MonteCarloSettings

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: TabularSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        self._trajectories: list[list[tuple[int, int, float]]] = [[] for _ in range(envs.num_envs)]

    def update(self, env_id: int, step: Transition) -> None:
        trajectory = self._trajectories[env_id]
        trajectory.append((step.state, step.action, step.reward))
        if not (step.terminated or step.truncated):
            return
        discounted_return = 0 if step.terminated else float(self.q[step.next_state, step.next_action])
        first_visit_returns = {}
        for state, action, reward in reversed(trajectory):
            discounted_return = reward + self.settings.discount * discounted_return
            first_visit_returns[state, action] = discounted_return  # An earlier visit overwrites a later one.
        for (state, action), target in first_visit_returns.items():
            self.move_towards(state, action, target)
        trajectory.clear()

    def state_dict(self) -> Arrays:
        trajectories = {f"episode.{env_id}": np.array(steps) for env_id, steps in enumerate(self._trajectories)}
        return super().state_dict() | trajectories

    def load_state_dict(self, state: Arrays) -> None:
        super().load_state_dict(state)
        for env_id, trajectory in enumerate(self._trajectories):
            rows = state[f"episode.{env_id}"].tolist()
            trajectory[:] = [(int(row), int(action), reward) for row, action, reward in rows]
