"""Learning a table of action values by trial: Q-learning, SARSA and Monte Carlo control (Sutton and Barto, 2018,
chapters 5 and 6). Each moves the value of what it did towards a target, and they differ only in that target."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from ramcade.agents.base import Agent, AgentSettings, Metrics, final_observations
from ramcade.agents.inputs import Input
from ramcade.agents.policy import Blueprint, Policy
from ramcade.agents.table import Table
from ramcade.envs.base import Arrays, Env

ROUND_STEPS = 32

Integers = NDArray[np.int64]


class TabularSettings(AgentSettings):
    schedule_steps: int = Field(200_000, ge=1)
    """How long schedules take to reach their last value, and how long a run with no other limit lasts."""
    learning_rate: float = Field(0.3, gt=0, le=1)
    """How far a value moves towards its target, at the start."""
    final_rate: float = Field(0.05, gt=0, le=1)
    """The share of the learning rate that is left at the end of the schedule."""
    discount: float = Field(0.99, ge=0, le=1)
    """What a reward is worth one step earlier."""
    epsilon_start: float = Field(1, ge=0, le=1)
    """The chance of a random action, at the start."""
    epsilon_end: float = Field(0.05, ge=0, le=1)
    """And once it has fallen."""
    epsilon_share: float = Field(0.2, gt=0, le=1)
    """The share of the schedule over which it falls."""
    initial_value: float = Field(0, ge=-1e30, le=1e30)
    """Of every entry. One above the true values makes the agent try everything."""


class MonteCarloSettings(TabularSettings):
    """A whole return is a noisier target than one step's, so it takes smaller moves and more of them."""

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


class TableAgent(Agent):
    """An agent whose policy takes the action with the highest value in a table."""

    def build(self, inputs: dict[str, Input] | None) -> None:
        envs, seed = self.envs, self.seed
        self.policy = Policy(Blueprint.fitting(envs, inputs, head="table"), envs.task, seed)
        assert isinstance(self.policy.actor, Table)
        self._table = self.policy.actor
        self.q = self._table.values.numpy()
        """The policy's own table, (states, actions)."""

    def states(self, observations: Any) -> Integers:
        return self._table.rows(self.policy.gather(observations))


class Learner(TableAgent):
    Settings = TabularSettings
    settings: TabularSettings

    def __init__(self, envs: Env, settings: TabularSettings, seed: int, device: torch.device) -> None:
        super().__init__(envs, settings, seed, device)
        self.q[:] = settings.initial_value
        self.rate, self.epsilon = settings.learning_rate, settings.epsilon_start
        self._actions = self.choose(self.states(envs.observation), np.random.default_rng(seed))
        """Chosen a step ahead, since SARSA learns from the very action that it takes next."""

    @abstractmethod
    def update(self, lane: int, step: Transition) -> None:
        """Learn from one step of one env."""

    def move(self, state: int, action: int, target: float) -> None:
        self.q[state, action] += self.rate * (target - self.q[state, action])

    def choose(self, states: Integers, rng: np.random.Generator) -> Integers:
        """Epsilon-greedy, with ties broken at random."""
        values = self.q[states]
        allowed = (values == values.max(axis=1, keepdims=True)) | (rng.random((len(states), 1)) < self.epsilon)
        actions: Integers = (allowed + rng.random(values.shape)).argmax(axis=1)
        return actions

    def learn(self) -> Metrics:
        s, rng, before = self.settings, self.round_rng(), self.q.copy()
        self.rate = s.learning_rate * self.scheduled(1, s.final_rate)
        fallen = min(self.envs.total_steps / (s.epsilon_share * s.schedule_steps), 1)
        self.epsilon = s.epsilon_start + fallen * (s.epsilon_end - s.epsilon_start)
        states = self.states(self.envs.observation)
        for _ in range(ROUND_STEPS):
            observation, rewards, terminated, truncated, info = self.envs.step(self._actions)
            now = self.states(observation)
            actions = self.choose(now, rng)
            after, next_actions = now.copy(), actions.copy()
            if truncated.any():  # an episode that was only cut short would have gone on from its last state
                after[truncated] = self.states(final_observations(info, truncated))
                next_actions[truncated] = self.choose(after[truncated], rng)
            columns = states, self._actions, rewards, after, next_actions, terminated, truncated
            for lane, step in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
                self.update(lane, Transition(*step))
            states, self._actions = now, actions
        change = float(np.abs(self.q - before).max())
        return {"epsilon": self.epsilon, "learning_rate": self.rate, "largest_change": change}

    def state(self) -> Arrays:
        return super().state() | {"actions": self._actions}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self._actions = state["actions"]


class QLearning(Learner):
    """The target is the reward, and the value of the best action in the next state."""

    def update(self, lane: int, step: Transition) -> None:
        onward = 0 if step.terminated else max(self.q[step.next_state].tolist())
        self.move(step.state, step.action, step.reward + self.settings.discount * onward)


class Sarsa(Learner):
    """The target is the reward, and the value of the action that is really taken next."""

    def update(self, lane: int, step: Transition) -> None:
        onward = 0 if step.terminated else self.q[step.next_state, step.next_action]
        self.move(step.state, step.action, step.reward + self.settings.discount * onward)


class MonteCarlo(Learner):
    """The target is the return that followed an action's first use in a state, known once the episode is over."""

    Settings = MonteCarloSettings

    def __init__(self, envs: Env, settings: TabularSettings, seed: int, device: torch.device) -> None:
        super().__init__(envs, settings, seed, device)
        self._episodes: list[list[tuple[int, int, float]]] = [[] for _ in range(envs.num_envs)]

    def update(self, lane: int, step: Transition) -> None:
        episode = self._episodes[lane]
        episode.append((step.state, step.action, step.reward))
        if step.terminated or step.truncated:
            total, returns = 0 if step.terminated else float(self.q[step.next_state, step.next_action]), {}
            for state, action, reward in reversed(episode):
                total = reward + self.settings.discount * total
                returns[state, action] = total  # an earlier visit overwrites a later one
            for (state, action), total in returns.items():
                self.move(state, action, total)
            episode.clear()

    def state(self) -> Arrays:
        return super().state() | {f"episode.{lane}": np.array(steps) for lane, steps in enumerate(self._episodes)}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        for lane, episode in enumerate(self._episodes):
            episode[:] = [(int(s), int(a), reward) for s, a, reward in state[f"episode.{lane}"].tolist()]
