"""A draft's check of itself: a short training run on its game file, beside random play."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np

from ramcade.errors import RamcadeWarning
from ramcade.runs.evaluate import evaluate_player
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.players import RandomPlayer, TrainedPlayer
from ramcade.runs.sources import load
from ramcade.runs.train import train
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import configure

TRAINING_STEPS = 40_000
NUM_EPISODES = 16
MAX_FRAMES = 1800
MIN_EPISODE_STEPS = 4


@dataclass(frozen=True)
class Check:
    problems: list[str]
    """Why the file is not fit to train on, each with what to do."""
    summary: str
    episode: Recording
    """One to show, which ends in a loss if any did."""


def check_draft(path: Path, has_known_goal: bool, seed: int, threads: int | None) -> Check:
    """Train on a game file. Without a goal that the player can see, it is fit only if the agent beats random play."""
    # Training warns of a reward that random play never earns, which is as expected of a rare one.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=RamcadeWarning):
        run = train(
            path,
            out=Path(folder, "run"),
            steps=TRAINING_STEPS,
            schedule_steps=TRAINING_STEPS,
            max_frames=MAX_FRAMES,
            search_frames=0,
            validate_every=TRAINING_STEPS,
            validation_episodes=1,
            seed=seed,
            threads=threads,
            quiet=True,
        )
        policy = load(run.path)
    agent, random = (
        evaluate_player(player, policy.task.replace(patience=None), NUM_EPISODES, threads=threads)
        for player in (TrainedPlayer(policy, "sampled"), RandomPlayer())
    )

    problems = []
    returns = agent.returns + random.returns
    if median(each.outcome.steps for each in agent.episodes + random.episodes) < MIN_EPISODE_STEPS:
        problems.append("Its episodes end as they begin. Give a `start` as a hint, or correct `failure`.")
    elif not has_known_goal and np.ptp(returns) < 1e-6:
        problems.append("Every episode earned the same return. Give the score's value at some frames as hints.")
    elif not has_known_goal and not _is_clearly_better(agent, random):
        problems.append(
            "Neither a score nor a position was found, and the agent did no better than random play. Give the score's "
            "value at some frames as hints."
        )
    summary = (
        f"After {TRAINING_STEPS:,} steps of training the mean return was {agent.mean_return:,.2f}, and random play's "
        f"{random.mean_return:,.2f}."
    )
    shown = max(
        agent.episodes + random.episodes, key=lambda each: (each.outcome.ending == "failure", each.outcome.total_reward)
    )
    assert shown.recording
    return Check(problems, summary, shown.recording)


def check_without_play(path: Path) -> Check:
    """Return the check of a file whose episodes begin at power-on, since no way into play was found."""
    problem = (
        "No taps of Start, A, B and Down led to play. Give a `start` script as a hint, or a recording that gets into "
        "play as --demos."
    )
    episode = evaluate_player(RandomPlayer(), configure(path, {"max_frames": MAX_FRAMES}), 1, threads=1).best
    return Check([problem], "", episode)


def _is_clearly_better(agent: Evaluation, random: Evaluation) -> bool:
    differences = np.subtract(agent.returns, random.returns)
    return bool(fmean(differences) > 2 * differences.std() / np.sqrt(len(differences)))
