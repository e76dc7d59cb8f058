"""`evaluate`, which is the same for every player: unused seeds and, on consoles, no-op starts and sticky actions."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol, Unpack

from pydantic import Field

from ramcade.config import Model
from ramcade.envs.episodes import seeds_covering_starts
from ramcade.envs.make import make_env
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike
from ramcade.policies.policy import Policy
from ramcade.policies.spec import ActionMode
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.players import Player, RandomPlayer, open_player
from ramcade.runs.trace import Tracer
from ramcade.seeding import MAX_EPISODES, SeedRange
from ramcade.tasks.base import Task
from ramcade.tasks.config import AnyGame, TaskConfig, TaskOptions
from ramcade.tasks.resolve import LIMITS, apply_options, configure, task_type, transfer

DEFAULT_EPISODES = 30


class SelectsActions(Protocol):
    def select_action(self, observation: Any, /) -> Any: ...


AnyPolicy = PathLike | Policy | Player | SelectsActions | Callable[..., Any]


class EvaluateOptions(TaskOptions, total=False):
    """The keyword arguments that tools such as `watch` pass on to `evaluate`."""

    episodes: int | None
    game: AnyGame | None
    network: Any
    agent: Any
    wrap: Any
    seed: int
    rule: ActionMode | None
    threads: int | None


class WeakEvidence(RamcadeWarning):
    """An evaluation shows less than its figures suggest."""


class _Arguments(Model):
    episodes: int | None = Field(ge=1, le=MAX_EPISODES)
    seed: int = Field(ge=0, lt=2**32)
    rule: ActionMode | None
    threads: int | None = Field(ge=1, le=1024)


def evaluate(
    policy: AnyPolicy,
    episodes: int | None = None,
    *,
    game: AnyGame | None = None,
    network: Any = None,
    agent: Any = None,
    wrap: Any = None,
    seed: int = 0,
    rule: ActionMode | None = None,
    trace: bool = False,
    baseline: bool = False,
    threads: int | None = None,
    **options: Unpack[TaskOptions],
) -> Evaluation:
    """Play episodes with a policy, and return their statistics and recordings.

    Args:
        policy: a run, a policy file, a Policy, a game that ships with a policy, or `scripted`. Or your own: a function
            of one observation, an object with `select_action(observation)` and perhaps `reset()`, or `file.py:name`.
        episodes: 30 by default, or one for each start if there are more starts. Several starts take turns.
        game: what to play. Your own policy needs it.
        network, agent, wrap: your code as it is now, in place of the code that the policy was trained with.
        rule: `greedy` or `sampled`, in place of a trained policy's own.
        trace: keep every step.
        baseline: also play up to 30 episodes at random, or one for each start, as the result's `baseline`.
        options: those of `make`, such as `start`. `max_frames=None` and `patience=None` lift a run's limits.
    """
    checked = _Arguments.parse({"episodes": episodes, "seed": seed, "rule": rule, "threads": threads}, "")
    player = open_player(policy, checked.rule, network=network, agent=agent, wrap=wrap)
    config = evaluation_config(player, game, options)
    evaluation = evaluate_player(player, config, checked.episodes, checked.seed, trace=trace, threads=checked.threads)
    count = len(evaluation.episodes)
    if baseline:
        evaluation = replace(evaluation, baseline=_random_play(player.resolve(config), count, checked))
    if count > 1 and evaluation.distinct_episodes == 1:
        warnings.warn(f"All {count:,} episodes were identical, so they count as one.", WeakEvidence, stacklevel=2)
    starts = len(player.resolve(config).starts) if checked.episodes else 0
    if count < starts:
        message = f"Only the first {count} of the {starts} starts were played. Ask for more episodes."
        warnings.warn(message, WeakEvidence, stacklevel=2)
    return evaluation


def evaluation_config(player: Player, game: AnyGame | None, options: Mapping[str, Any]) -> TaskConfig:
    """Return the task that a player was trained on, or the game that the user named, as evaluation plays it."""
    if game is not None:
        config = transfer(player.trained_on, configure(game)) if player.trained_on else configure(game)
    elif player.trained_on:
        config = player.trained_on
    else:
        raise RamcadeError("Say which game your policy plays: --game GAME, or in Python, game='CartPole-v1'.")
    config = config.replace(**task_type(config).evaluation_options)
    changed = apply_options(config, options)
    if changed.start != config.start and not task_type(config).ends_alike(config, changed):
        # Limits that suit one level would cut a whole game short.
        return apply_options(config.replace(**dict.fromkeys(LIMITS)), options)
    return changed


def _random_play(task: Task, episodes: int, arguments: _Arguments) -> Evaluation | None:
    """Return random play on the first of an evaluation's seeds, or None if actions are dictionaries."""
    try:
        task.require_arrays("random play")
    except RamcadeError:
        return None
    count = min(episodes, max(DEFAULT_EPISODES, len(task.starts)))
    played = evaluate_player(RandomPlayer(), task.config, count, arguments.seed, threads=arguments.threads)
    return played.without_recordings()


def evaluate_player(
    player: Player,
    config: TaskConfig,
    episodes: int | None = None,
    seed: int = 0,
    *,
    trace: bool = False,
    threads: int | None = None,
) -> Evaluation:
    """Play and record evaluation episodes in exactly this task. Unlike `evaluate`, it approves no module."""
    task = player.resolve(config)
    count = episodes or max(DEFAULT_EPISODES, len(task.starts))
    seeds = seeds_covering_starts(task, SeedRange.EVALUATION, seed, count)
    num_envs = min(len(seeds), player.max_envs)
    with make_env(task, num_envs, threads=threads, record=player.made_by, allow_fewer=True) as envs:
        tracer = Tracer(envs) if trace else None
        played = player.play(envs, seeds, tracer.add_step if tracer else None)
        traces = [tracer.traces[each] for each in seeds] if tracer else []
        return Evaluation.of(played, player.rule, envs.backend.has_success, traces)
