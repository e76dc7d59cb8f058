"""What random actions reveal about a console game. The answer is the same every time."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ramcade.consoles.base import Bytes
from ramcade.envs.console import ConsoleEnv
from ramcade.games.task import EVALUATION_NOISE, Task


@dataclass(frozen=True)
class Findings:
    changed: list[int]
    """The addresses of the bytes that changed."""
    ranges: dict[str, tuple[float, float]]
    """The least and the greatest value of each variable."""
    paying: set[str]
    """The reward terms that paid anything."""
    endings: Counter[str]
    instant_endings: int
    """How many episodes ended on their first step."""
    screen: Bytes | None
    """The start."""


def random_play(
    task: Task, threads: int | None = None, machines: int = 16, frames: int = 2400, draw: bool = False
) -> Findings:
    task = task.but(obs=["ram"], stack=1, patience=None, **EVALUATION_NOISE)
    with closing(ConsoleEnv(task, machines, threads)) as envs:
        activity, rng = envs.track_activity(), np.random.default_rng(0)
        activity.period = 1
        envs.reset(seed=0)
        screen = envs.screen() if draw else None
        seen, paid = [envs.rules.variables()], np.zeros(len(envs.term_names), bool)
        for _ in range(frames // envs.frame_skip):
            info = envs.step(rng.integers(len(task.actions), size=machines))[-1]
            seen += [info, info.get("final_info", info)]
            paid |= envs.paid.any(axis=0)
    histories = {name: np.concatenate([variables[name] for variables in seen]) for name in seen[0]}
    paying = {name for episode in envs.finished for name, total in episode.terms.items() if total}
    return Findings(
        changed=activity.changed,
        ranges={name: (values.min().item(), values.max().item()) for name, values in histories.items()},
        paying=paying | {name for name, did in zip(envs.term_names, paid, strict=True) if did},
        endings=Counter(episode.outcome.ending for episode in envs.finished),
        instant_endings=sum(episode.outcome.steps == 1 for episode in envs.finished),
        screen=screen,
    )
