"""Evaluation, which is the same for every policy: fresh seeds, and on consoles idle frames and sticky actions."""

import os
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import Field

from ramcade.agents.inputs import Input, inputs_of
from ramcade.agents.policy import Policy, Rule
from ramcade.demos.scripted.actor import SCRIPTED, ScriptedActor, scripted_task
from ramcade.envs import chance
from ramcade.envs.approval import approve_named
from ramcade.envs.base import Env, Episode
from ramcade.envs.making import explicit, open_env
from ramcade.envs.opening import refuse_bare_arguments
from ramcade.envs.reading import SUFFIXES
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike
from ramcade.games.roms import inherit_rom
from ramcade.games.task import EVALUATION_NOISE, Task, env_gathered
from ramcade.models import Model
from ramcade.recordings import Recording
from ramcade.runs.devices import steady_torch
from ramcade.runs.loading import load
from ramcade.runs.own import OwnActor, import_policy, names_own_policy, ready
from ramcade.runs.seeds import EVALUATION, MAX_EPISODES, episode_seeds
from ramcade.runs.tracing import Trace, Tracer

EPISODES = 30
LANES = 32

Actor = Callable[[Any, Any], Any]
"""From a batch of observations, and which of them begin an episode, to a batch of actions."""


class WeakEvidence(RamcadeWarning):
    """An evaluation shows less than its figures suggest."""


@dataclass(frozen=True)
class Evaluation:
    episodes: list[Episode] = field(repr=False)
    rule: str
    """`greedy`, `sampled`, `scripted`, or `own` for a user's policy."""
    traces: list[Trace] = field(default_factory=list, repr=False)
    """Each episode's steps, if they were asked for."""

    @property
    def has_goal(self) -> bool:
        """Whether success means anything: many games can only be played for points."""
        recording = self.episodes[0].recording
        if recording and (task := recording.task).on_console:
            return task.has_success
        return all(episode.outcome.ending != "terminated" for episode in self.episodes)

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

    @property
    def by_start(self) -> dict[str, "Evaluation"]:
        """The episodes of each start, as an evaluation of their own."""
        starts = dict.fromkeys(episode.start for episode in self.episodes)
        return {start: Evaluation([e for e in self.episodes if e.start == start], self.rule) for start in starts}

    def summary(self) -> dict[str, Any]:
        names = ("rule", "returns", "mean_return", "success_rate", "scores", "mean_score", "distinct_episodes")
        summary = {name: getattr(self, name) for name in names}
        summary["endings"] = dict(Counter(episode.outcome.ending for episode in self.episodes))
        if len(parts := self.by_start) > 1:
            summary["by_start"] = {start: part.summary() for start, part in parts.items()}
        return summary | ({"trace": [trace.rows() for trace in self.traces]} if self.traces else {})

    def __repr__(self) -> str:
        count, rate = len(self.episodes), f"{100 * self.success_rate:.3g}% success, " * self.has_goal
        score = "" if self.mean_score is None else f", mean score {self.mean_score:,.0f}"
        played = "1 episode" if count == 1 else f"{count:,} episodes, {self.distinct_episodes:,} distinct"
        return f"{rate}mean return {self.mean_return:,.2f}{score} ({played}, {self.rule} actions)"


class _Request(Model):
    episodes: int | None = Field(ge=1, le=MAX_EPISODES)
    seed: int = Field(ge=0, lt=2**32)
    rule: Rule | None
    threads: int | None = Field(ge=1, le=1024)


def evaluate(
    policy: Any,
    episodes: int | None = None,
    *,
    game: PathLike | None = None,
    seed: int = 0,
    rule: Rule | None = None,
    trace: bool = False,
    threads: int | None = None,
    **choices: Any,
) -> Evaluation:
    """Play a Policy, anything that `find_policy` finds, or a user's own policy: a function of one observation, or an
    object with `select_action(observation)`, whose `reset()`, if it has one, is called before each episode.

    A user's policy needs `game`. The choices are those of `make`, such as `start`. `max_frames=None` and
    `patience=None` lift a run's limits. `trace` keeps every step. Several starts take turns. Unless told, it plays
    30 episodes, or one for each start if there are more starts.
    """
    asked = _Request.parse({"episodes": episodes, "seed": seed, "rule": rule, "threads": threads}, "")
    approve_named(game)
    policy = find_policy(policy) if isinstance(policy, str | os.PathLike) else ready(policy)
    trained, scripted = isinstance(policy, Policy), policy is SCRIPTED
    if rule and not trained:
        raise RamcadeError(
            f"{'A script' if scripted else 'Your own policy'} chooses its actions itself. Remove the rule."
        )
    task = _task(policy, game, choices)
    task = scripted_task(task) if scripted else task.settled()
    seeds = seeds_in_turn(task, EVALUATION, asked.seed, asked.episodes or max(EPISODES, len(task.start)))
    lanes = min(len(seeds), LANES) if trained else 1  # a user's policy may remember things
    with closing(open_env(task, lanes, asked.threads, allow_fewer=True)) as envs, steady_torch():
        envs.recorded_by = "agent" if trained else "script"
        if trained:
            _check_fit(policy, envs)
            act = policy_actor(policy, asked.seed, rule)
        else:
            act = ScriptedActor(envs) if scripted else OwnActor(policy, envs)
        tracer = Tracer(envs) if trace else None
        played = play(envs, act, seeds, tracer)
    traces = [tracer.traces[each] for each in seeds] if tracer else []
    result = Evaluation(played, (rule or policy.blueprint.rule) if trained else SCRIPTED if scripted else "own", traces)
    if len(seeds) > 1 and result.distinct_episodes == 1:
        warnings.warn(f"All {len(seeds):,} episodes were identical, so they count as one.", WeakEvidence, stacklevel=2)
    if len(seeds) < len(task.start):
        message = f"Only the first {len(seeds)} of the {len(task.start)} starts were played. Ask for more episodes."
        warnings.warn(message, WeakEvidence, stacklevel=2)
    return result


def find_policy(text: PathLike) -> Any:
    """The Policy of a run, a policy file or a library game; or, for `file.py:name`, the user's own function or
    object. The file is run, and a class is instantiated. The word `scripted` stands for itself."""
    name = os.fspath(text)
    path, (stem, _, attribute) = Path(name).expanduser(), name.rpartition(":")
    if path.is_dir():
        return load(text)
    if name == SCRIPTED:
        return SCRIPTED
    if path.suffix.lower() in SUFFIXES:
        raise RamcadeError(f"{name} is a recording, not a policy. `ramcade info` describes it, and `watch` draws it.")
    if stem and not path.exists() and Path(f"{stem}.py").is_file():
        raise RamcadeError(f"Name the policy's file in full: {stem}.py:{attribute}.")
    return import_policy(name) if names_own_policy(name) else load(text)


def noisy(task: Task) -> Task:
    return task.but(**EVALUATION_NOISE) if task.on_console else task


def seeds_in_turn(task: Task, purpose: int, seed: int, count: int) -> list[int]:
    """Seeds whose episodes take a settled task's starts in turn. Left to chance, some starts would get none."""
    starts = max(len(task.start), 1)
    pool = np.array(episode_seeds(purpose, seed, min(2 * count + 64 * starts, MAX_EPISODES)))
    drawn = (chance.uniform(pool, chance.START) * starts).astype(np.int64)
    turns = zip_longest(*(pool[drawn == start].tolist() for start in range(starts)))
    return [each for each in chain.from_iterable(turns) if each is not None][:count]


def play(envs: Env, act: Actor, seeds: list[int], tracer: Tracer | None = None) -> list[Episode]:
    """One episode for each seed, in order. Waiting for these very episodes does not favour short ones."""
    observation, _ = envs.reset(seed=seeds[: envs.num_envs])
    envs.upcoming_seeds.extend(seeds[envs.num_envs :])
    wanted, fresh = set(seeds), np.ones(envs.num_envs, bool)
    played: dict[int, Episode] = {}
    while len(played) < len(seeds):
        actions = act(observation, fresh)
        result = envs.step(actions)
        if tracer:
            tracer.note(observation, actions, result)
        observation, _, terminated, truncated, _ = result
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


def _task(policy: Any, game: PathLike | None, choices: dict[str, Any]) -> Task:
    """The task that a policy was trained on, or the game that is named, changed by the user's choices."""
    if isinstance(policy, Policy):
        task = policy.task if game is None else _moved_to(policy.task, Task.parse({"game": game}, ""))
    elif game is None:
        raise RamcadeError("Say which game your policy plays: --game GAME, or in Python, game='CartPole-v1'.")
    else:
        task = Task.parse({"game": game}, "")
    given = env_gathered(explicit(choices))
    refuse_bare_arguments(task, given.keys() - Task.model_fields.keys())
    changed = noisy(task).but(**given)
    return changed.but(env=task.env | changed.env)


def _moved_to(trained: Task, named: Task) -> Task:
    """Return a policy's task in the game that the user named. A game file is read as it is now, never from a copy."""
    if not _same_game(trained, named):
        # What the policy sees and does carries over. Starts, rewards, ROMs and arguments belong to the old game.
        kept = ("stack",) if named.in_gymnasium else ("stack", "obs", "actions", "frame_skip", "active", "patience")
        return inherit_rom(named.but(**{name: getattr(trained, name) for name in kept}), trained)
    listed = named.load_game().file.starts if named.on_console else {}
    states = {start: copy for start, copy in trained.states.items() if start not in listed}
    return inherit_rom(
        trained.but(game=named.game, source=None, folder=None, states=states, rom_identity=None), trained
    )


def _same_game(trained: Task, named: Task) -> bool:
    """Return whether two tasks name one game, however its path or id is spelt and wherever its file has moved."""
    if not (trained.on_console and named.on_console):
        names = [task.game.rpartition(":")[2].lower() for task in (trained, named)]
        return trained.on_console == named.on_console and names[0] == names[1]
    if Path(trained.game).name.lower() != Path(named.game).name.lower():
        return False
    before, now = (set(task.load_game().file.sha1) for task in (trained, named))
    return before == now or not before.isdisjoint(now)


def _check_fit(policy: Policy, envs: Env) -> None:
    trained, offered = (policy.blueprint.inputs, policy.blueprint.actions), (inputs_of(envs), len(envs.action_names))
    if _interface(*trained) != _interface(*offered):
        raise RamcadeError(
            f"This policy was trained with {_outline(*trained)}, and here {envs.task.game} has {_outline(*offered)}. "
            "Leave those as they were, or train another policy."
        )


def _interface(inputs: dict[str, Input], actions: int) -> tuple[dict[str, Any], int]:
    return {name: part.without_encoding() for name, part in inputs.items()}, actions


def _outline(inputs: dict[str, Input], actions: int) -> str:
    parts = (
        f"{name} {' x '.join(map(str, part.sizes or part.shape))} {'states' if part.sizes else part.dtype}".strip()
        for name, part in inputs.items()
    )
    return f"{actions} actions and observations of {', '.join(parts)}"
