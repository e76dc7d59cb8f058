"""The episode runner, and the random player."""

from collections.abc import Callable
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from ramcade import seeding
from ramcade.envs.recorder import CHECKSUM_STEPS
from ramcade.envs.rollout import DenseActor
from ramcade.envs.timestep import Episode, TimeStep
from ramcade.envs.vector import VectorEnv
from ramcade.parallel import one_blas_thread
from ramcade.seeding import MAX_EPISODES, SeedRange, episode_seeds
from ramcade.tasks.base import Task
from ramcade.types import Floats, Indices, Mask

Actor = Callable[[Any, Mask], Any]
"""Takes a batch of observations and which of them start an episode, and returns a batch of actions."""

StepCallback = Callable[[Any, Any, TimeStep], None]
"""Takes the observations that were acted on, the actions, and the result of the step."""


class CompilableActor:
    """An actor that may have a form which compiled rollouts can play."""

    dense: DenseActor | None = None


def run_episodes(envs: VectorEnv, actor: Actor, seeds: list[int], on_step: StepCallback | None = None) -> list[Episode]:
    """Play one episode for each seed, and return them in the order of the seeds.

    `envs` must have autoreset disabled, and no more envs than there are seeds. Waiting for these very episodes, and not
    for the first few to finish, keeps the result from favouring short ones. An env for which no seed is left
    is not stepped further.
    """
    count = len(set(seeds))
    waiting = iter(seeds[envs.num_envs :])
    episodes: dict[int, Episode] = {}
    observations, _ = envs.reset(seed=seeds[: envs.num_envs])
    episode_starts = np.ones(envs.num_envs, bool)
    dense = (
        actor.dense if isinstance(actor, CompilableActor) and envs.supports_compiled_rollouts and not on_step else None
    )
    # BLAS's idle threads spin, and would take the emulator's cores.
    with one_blas_thread():
        while len(episodes) < count:
            if dense:
                with envs.start_rollout(dense, CHECKSUM_STEPS) as (rollout, ended):
                    pass  # Leaving the context waits for the rollout.
                dones = rollout.end_reasons.any(axis=0)
            else:
                actions = actor(observations, episode_starts)
                step = envs.step_actions(actions, skip_ended=True)
                if on_step:
                    on_step(observations, actions, step)
                observations, ended = step.observations, list(step.episodes.values())
                dones = np.isin(envs.env_ids, list(step.episodes))
            episodes |= {episode.seed: episode for episode in ended}
            next_seeds = [next(waiting, None) if done else None for done in dones.tolist()]
            episode_starts = np.array([seed is not None for seed in next_seeds])
            if episode_starts.any():
                observations, _ = envs.reset(seed=next_seeds, options={"reset_mask": episode_starts})
    return [episodes[seed] for seed in dict.fromkeys(seeds)]


def seeds_covering_starts(task: Task, seed_range: SeedRange, seed: int, count: int) -> list[int]:
    """Return `count` episode seeds that take the task's starts in turn. Left to chance, some starts would get none."""
    num_starts = max(len(task.starts), 1)
    pool = np.array(episode_seeds(seed_range, seed, min(2 * count + 64 * num_starts, MAX_EPISODES)))
    starts = (seeding.uniform(pool, seeding.START) * num_starts).astype(np.int64)
    turns = zip_longest(*(pool[starts == start].tolist() for start in range(num_starts)))
    return [each for each in chain.from_iterable(turns) if each is not None][:count]


class RandomActor:
    """Takes random actions.

    Args:
        hold: draw new actions only once in so many steps.
        repeat: the probability that an env keeps its last action. One number, or one for each env.
        probabilities: each env's distribution over the actions, shape (num_envs, num_actions). Uniform by default.
    """

    def __init__(
        self,
        num_envs: int,
        num_actions: int,
        rng: np.random.Generator,
        *,
        hold: int = 1,
        repeat: float | Floats | None = None,
        probabilities: Floats | None = None,
    ) -> None:
        self._num_envs = num_envs
        self._num_actions = num_actions
        self._rng = rng
        self._hold = hold
        self._repeat = repeat
        self._cumulative = None if probabilities is None else probabilities.cumsum(axis=1)[:, :-1]
        self._steps = 0
        self._actions = np.zeros(num_envs, np.int64) if repeat is None else self._draw()

    def __call__(self, observations: Any = None, episode_starts: Mask | None = None) -> Indices:
        if self._steps % self._hold == 0:
            if self._repeat is None:
                self._actions = self._draw()
            else:
                repeating = self._rng.random(self._num_envs) < self._repeat
                self._actions = np.where(repeating, self._actions, self._draw())
        self._steps += 1
        return self._actions

    def _draw(self) -> Indices:
        if self._cumulative is None:
            return self._rng.integers(self._num_actions, size=self._num_envs)
        actions: Indices = (self._rng.random((self._num_envs, 1)) > self._cumulative).sum(axis=1)
        return actions
