"""Evaluation, which is the same for every policy: fresh seeds, and on consoles idle frames and sticky actions."""

import os
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, get_args

import numpy as np

from ramcade.agents.policy import Policy, Rule
from ramcade.envs.base import Env, Episode
from ramcade.envs.making import open_env
from ramcade.envs.single import first_of
from ramcade.errors import RamcadeError, RamcadeWarning, unknown
from ramcade.files import PathLike
from ramcade.games.task import EVALUATION_NOISE, Task
from ramcade.recordings import Recording
from ramcade.runs.devices import steady_torch
from ramcade.runs.loading import load
from ramcade.runs.seeds import EVALUATION, episode_seeds

LANES = 32

Actor = Callable[[Any, Any], Any]
"""From a batch of observations, and which of them begin an episode, to a batch of actions."""


@dataclass(frozen=True)
class Evaluation:
    episodes: list[Episode] = field(repr=False)
    rule: str
    """`greedy`, `sampled`, or `own` for a user's policy."""

    @property
    def returns(self) -> list[float]:
        return [episode.outcome.total_reward for episode in self.episodes]

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)

    @property
    def success_rate(self) -> float:
        return fmean(episode.outcome.success for episode in self.episodes)

    @property
    def scores(self) -> list[float]:
        """The game's own, where it has one."""
        return [episode.outcome.score for episode in self.episodes if episode.outcome.score is not None]

    @property
    def mean_score(self) -> float | None:
        return fmean(self.scores) if self.scores else None

    @property
    def recordings(self) -> list[Recording]:
        return [episode.recording for episode in self.episodes if episode.recording]

    @property
    def best(self) -> Recording:
        return max(self.recordings, key=lambda r: (r.outcome.success, r.outcome.total_reward) if r.outcome else ())

    @property
    def distinct_episodes(self) -> int:
        return len({(*r.task.start, *r.inputs, r.outcome) for r in self.recordings})

    def summary(self) -> dict[str, Any]:
        names = ("rule", "returns", "mean_return", "success_rate", "scores", "mean_score", "distinct_episodes")
        summary = {name: getattr(self, name) for name in names}
        summary["endings"] = dict(Counter(episode.outcome.ending for episode in self.episodes))
        starts = sorted({episode.start for episode in self.episodes})
        if len(starts) > 1:
            parts = {start: Evaluation([e for e in self.episodes if e.start == start], self.rule) for start in starts}
            summary["success_by_start"] = {start: part.success_rate for start, part in parts.items()}
        return summary

    def __repr__(self) -> str:
        score = "" if self.mean_score is None else f", mean score {self.mean_score:,.0f}"
        return (
            f"{self.success_rate:.0%} success, mean return {self.mean_return:,.2f}{score} "
            f"({len(self.episodes)} episodes, {self.distinct_episodes} distinct, {self.rule} actions)"
        )


def evaluate(
    policy: Any,
    episodes: int = 30,
    *,
    game: PathLike | None = None,
    seed: int = 0,
    rule: Rule | None = None,
    threads: int | None = None,
    **choices: Any,
) -> Evaluation:
    """Play a Policy, a run, or a user's own policy: a function of one observation, or an object with
    `select_action(observation)`, whose `reset()`, if it has one, is called before each episode.

    A user's policy needs `game`. The choices are those of `make`, such as `start`.
    """
    seeds = episode_seeds(EVALUATION, seed, episodes)
    if rule not in (None, *get_args(Rule)):
        raise RamcadeError(unknown("rule", rule, get_args(Rule)))
    policy = load(policy) if isinstance(policy, str | os.PathLike) else policy
    given = {key: value for key, value in choices.items() if value is not None}
    if isinstance(policy, Policy):
        other = {} if game is None else {"game": game, "source": None, "states": {}}
        task, label = policy.task.but(**other), rule or policy.blueprint.rule
        act, lanes = policy_actor(policy, seed, rule), min(episodes, LANES)
    elif game is None:
        raise RamcadeError("Say which game your policy plays, as in evaluate(policy, game='mario').")
    else:  # one episode at a time, since the user's policy may remember things
        task, label, act, lanes = Task.parse({"game": game}, ""), "own", _own_actor(policy), 1
    with closing(open_env(noisy(task).but(**given), lanes, threads)) as envs, steady_torch():
        envs.recorded_by = "agent" if isinstance(policy, Policy) else "script"
        result = Evaluation(play(envs, act, seeds), label)
    if episodes > 1 and result.distinct_episodes == 1:
        message = f"All {episodes} episodes were identical, so they count as one."
        warnings.warn(message, RamcadeWarning, stacklevel=2)
    return result


def noisy(task: Task) -> Task:
    return task.but(**EVALUATION_NOISE) if task.on_console else task


def play(envs: Env, act: Actor, seeds: list[int]) -> list[Episode]:
    """One episode for each seed, in order. Waiting for these very episodes does not favour short ones."""
    observation, _ = envs.reset(seed=seeds[: envs.num_envs])
    envs.upcoming_seeds.extend(seeds[envs.num_envs :])
    wanted, played, fresh = set(seeds), {}, np.ones(envs.num_envs, bool)
    while len(played) < len(seeds):
        observation, _, terminated, truncated, _ = envs.step(act(observation, fresh))
        fresh = terminated | truncated
        played |= {episode.seed: episode for episode in envs.finished if episode.seed in wanted}
        envs.finished.clear()
    return [played[seed] for seed in seeds]


def policy_actor(policy: Policy, seed: int, rule: Rule | None = None) -> Actor:
    rng = np.random.default_rng(seed)

    def act(observations: Any, fresh: Any) -> Any:
        policy.reset(fresh)
        return policy.act(observations, rule, rng)

    return act


def _own_actor(policy: Any) -> Actor:
    choose = getattr(policy, "select_action", policy)
    if not callable(choose):
        raise RamcadeError(f"{policy!r:.60} is not a policy. Give a function, or an object with select_action.")

    def act(observations: Any, fresh: Any) -> Any:
        if fresh[0] and hasattr(policy, "reset"):
            policy.reset()
        return np.reshape(choose(first_of(observations)), -1)

    return act
