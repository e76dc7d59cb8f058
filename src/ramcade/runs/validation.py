"""Validation: the episodes, played during training, by which a run selects its best policy."""

import math
from contextlib import ExitStack
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ramcade.envs.episodes import seeds_covering_starts
from ramcade.envs.make import make_env
from ramcade.envs.vector import VectorEnv
from ramcade.policies.policy import Policy
from ramcade.runs.config import RunSettings
from ramcade.runs.players import EVALUATION_ENVS, TrainedPlayer
from ramcade.seeding import SeedRange
from ramcade.tasks.base import Task
from ramcade.tasks.recording import Outcome
from ramcade.types import Floats

REMATCH_SIZE = 2
"""A rematch has this many times the episodes of a validation."""
STANDARD_ERRORS = 1.5
"""A lead of more than this many standard errors counts as real."""


class Validation(NamedTuple):
    """Policies are ranked by their validation success rate, and the mean return breaks ties."""

    success_rate: float
    mean_return: float


UNVALIDATED = Validation(-1.0, 0.0)
"""Any validation beats it."""


class Validator:
    """Plays policies on a run's validation seeds. `cleanup` closes its envs."""

    def __init__(self, task: Task, run: RunSettings, cleanup: ExitStack) -> None:
        self._task = task
        self._run = run
        self._cleanup = cleanup

    @cached_property
    def envs(self) -> VectorEnv:
        num_envs = min(self._run.validation_episodes, EVALUATION_ENVS)
        envs = make_env(self._task.for_evaluation(), num_envs, threads=self._run.threads, allow_fewer=True)
        return self._cleanup.enter_context(envs)

    def validate(self, policy: Policy) -> Validation:
        outcomes = self._play(policy, self._seeds(self._run.validation_episodes))
        return Validation(fmean(each.success for each in outcomes), fmean(each.total_reward for each in outcomes))

    def wins_rematch(self, policy: Policy, other: Policy) -> bool:
        """Return whether a policy is clearly better than another, on episodes that no validation has used.

        The best of many validations is partly the luckiest, so its own episodes would flatter it.
        """
        used = self._run.validation_episodes
        seeds = self._seeds((1 + REMATCH_SIZE) * used)[used:]
        pairs = list(zip(self._play(policy, seeds), self._play(other, seeds), strict=True))
        successes = np.array([ours.success - theirs.success for ours, theirs in pairs], float)
        returns = np.array([ours.total_reward - theirs.total_reward for ours, theirs in pairs])
        return _is_clearly_positive(successes) or (successes.mean() >= 0 and _is_clearly_positive(returns))

    def _seeds(self, count: int) -> list[int]:
        return seeds_covering_starts(self.envs.task, SeedRange.VALIDATION, self._run.seed, count)

    def _play(self, policy: Policy, seeds: list[int]) -> list[Outcome]:
        return [episode.outcome for episode in TrainedPlayer(policy).play(self.envs, seeds)]


def _is_clearly_positive(differences: Floats) -> bool:
    return bool(differences.mean() > STANDARD_ERRORS * differences.std() / math.sqrt(len(differences)))
