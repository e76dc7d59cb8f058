"""What random play reveals about a console game. The answer is the same every time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from gymnasium.vector import AutoresetMode

from ramcade.envs.episodes import RandomActor
from ramcade.envs.make import make_env
from ramcade.envs.timestep import Episode
from ramcade.games.rules.compiler import Compiler
from ramcade.games.rules.expressions import as_scalar
from ramcade.tasks.console import ConsoleTask
from ramcade.types import Bytes

LARGE_RAM = 16 * 1024
MAX_ACTIVE = 2048
"""The most bytes of the `active` observation, on a console with more RAM than LARGE_RAM."""
NEIGHBOURHOOD = 256
"""In bytes on each side."""


@dataclass(frozen=True)
class RandomPlay:
    changed: list[int]
    """The addresses of the bytes that changed."""
    ranges: dict[str, tuple[float, float]]
    """The least and the greatest value of each variable."""
    nonzero_terms: set[str]
    """The reward terms that were ever other than 0."""
    endings: Counter[str]
    instant_endings: int
    """How many episodes ended on their first step."""
    screen: Bytes | None
    """The start, if it was asked for."""


def random_play(
    task: ConsoleTask, threads: int | None = None, num_envs: int | None = None, frames: int = 2400, draw: bool = False
) -> RandomPlay:
    """Play so many frames in each env, with no-op starts and sticky actions, and return what was seen."""
    task = task.for_evaluation().replace(patience=None).without_observations()
    num_envs = num_envs or task.game.spec.random_play_envs
    episodes: list[Episode] = []
    with make_env(
        task, num_envs, threads=threads, autoreset_mode=AutoresetMode.SAME_STEP, on_episode_end=episodes.append
    ) as envs:
        activity = envs.backend.track_activity(every_step=True)
        actor = RandomActor(num_envs, len(task.actions), np.random.default_rng(0))
        envs.reset(seed=0)
        screen = envs.backend.render(0) if draw else None
        variables = [envs.backend.variables()]
        nonzero = np.zeros(len(envs.backend.reward_terms), bool)
        for _ in range(frames // task.frame_skip):
            step = envs.step_actions(actor())
            variables += [step.info, step.info.get("final_info", step.info)]
            nonzero |= step.reward_terms.any(axis=0)
    values = {name: np.concatenate([each[name] for each in variables]) for name in variables[0]}
    return RandomPlay(
        changed=list(activity.changes),
        ranges={name: (each.min().item(), each.max().item()) for name, each in values.items()},
        nonzero_terms={name for name, seen in zip(envs.backend.reward_terms, nonzero, strict=True) if seen},
        endings=Counter(episode.outcome.ending for episode in episodes),
        instant_endings=sum(episode.outcome.steps == 1 for episode in episodes),
        screen=screen,
    )


def choose_active(task: ConsoleTask, changed: list[int]) -> list[int]:
    """Return the addresses of the `active` observation, given those that change in random play.

    In a large RAM, most of those are buffers of sound and graphics, which change all along. A game's variables lie
    among bytes that do not. So the bytes with the fewest changing neighbours are kept, after those that the rules read.
    """
    spec = task.game.spec
    if len(spec.ram) + len(spec.wram) <= LARGE_RAM or len(changed) <= MAX_ACTIVE:
        return changed
    addresses = np.sort(changed)
    first, end = (np.searchsorted(addresses, addresses + offset) for offset in (-NEIGHBOURHOOD, NEIGHBOURHOOD))
    neighbours = end - first
    named = Compiler(task.game, task.starts[0]).variable_addresses().values()
    neighbours[np.isin(addresses, list(chain(*named)))] = 0
    return sorted(addresses[np.argsort(neighbours, kind="stable")[:MAX_ACTIVE]].tolist())


def terms_on_constant_bytes(task: ConsoleTask, changed: list[int]) -> Iterator[str]:
    """Yield the reward terms whose quantity reads only bytes that never changed.

    Events are left out, since many are too rare for random play. So is all of a reward with novelty, which is there to
    find what random play does not.
    """
    if any(term.kind == "novelty" for term in task.terms.values()):
        return
    compiler = Compiler(task.game, task.starts[0])
    for name, term in task.terms.items():
        if term.kind in ("change", "gain", "record"):
            nodes = compiler.graph.dependencies([as_scalar(compiler.translate(getattr(term, term.kind)))])
            if set(changed).isdisjoint(compiler.graph.addresses(nodes).tolist()):
                yield name
