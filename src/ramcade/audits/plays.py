"""Play for the audit to look at: at random, to and fro, by a search that goes everywhere, and by one that is greedy."""

import math
from contextlib import closing
from itertools import islice

import numpy as np

from ramcade.envs.console.backend import ConsoleEnv
from ramcade.envs.make import make_env
from ramcade.files import MIB
from ramcade.games.schema import Search
from ramcade.search.archive import Archive, CuriousArchive, Entry
from ramcade.search.cells import Key, SearchTask, Surveyor
from ramcade.search.explore import Guide, Rollout, explore
from ramcade.search.shorten import walk
from ramcade.search.snapshots import freeze
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Emulation, Recording, pack_pads

LANES = 8
MEMORY = 256 * MIB
HASTE = 0.3
DIRECTIONS, STRIDE_FRAMES, PACES = ["right", "left", "down", "up"], 36, 10
COVERING, EXAMPLES, MOST_NOTABLE = 6, 2, 40
"""How many paths are kept for the ground that they cover, for each kind of payment, and for all payments."""


class _Roaming(SearchTask):
    """Avoids nothing, since penalties are of interest, and does not stop at milestones."""

    def table(self, search: Search) -> Search:
        return search.model_copy(update={"avoid": None, "milestone": None})


class _Greedy(_Roaming):
    """Its progress is the return."""

    def table(self, search: Search) -> Search:
        return super().table(search).model_copy(update={"progress": None})


class _Witness(Guide):
    """Keeps the rollouts of the step under way, in the order of their lanes. It forms no habits, which would favour
    the buttons that move over those that talk and choose."""

    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        super().__init__(actions, rng)
        self.rollouts: list[Rollout] = []

    def act(self, rollout: Rollout) -> int:
        self.rollouts.append(rollout)
        return super().act(rollout)

    def credit(self, rollout: Rollout) -> None:
        pass


def random_plays(task: TaskConfig, steps: int, seed: int) -> list[Recording]:
    rng = np.random.default_rng(seed)
    with closing(make_env(task.unwatched(), LANES)) as envs:
        envs.recorded_by = "script"
        envs.reset(seed=seed * LANES)
        actions = rng.integers(len(envs.action_names), size=LANES)
        for _ in range(math.ceil(steps / LANES)):
            actions = np.where(rng.random(LANES) < 0.5, actions, rng.integers(len(envs.action_names), size=LANES))
            envs.step(actions)
        finished = [episode.recording for episode in envs.finished if episode.recording]
        return [play for play in (*finished, *map(envs.recording, range(LANES))) if play.length]


def pacing_plays(task: TaskConfig) -> list[Recording]:
    """From the task's one start, to and fro with each pair of opposite directions."""
    with closing(ConsoleEnv(task.unwatched(), 1)) as envs:
        pads, stride = envs.game.pads(task.actions), math.ceil(STRIDE_FRAMES / envs.frame_skip)
        ways = [[number for number, pad in enumerate(pads) if pad & way][:1] for way in envs.game.pads(DIRECTIONS)]
        pairs = [there + back for there, back in (ways[:2], ways[2:]) if there and back]
        return _recordings(envs, task, [bytes(np.repeat(pair, stride).tolist() * PACES) for pair in pairs])


def searched_plays(task: TaskConfig, steps: int, seed: int, greedy: bool) -> list[Recording]:
    """From the task's one start: the best path found, the paths that cover the most ground, and the shortest to each
    size of payment by each term."""
    with closing(ConsoleEnv((_Greedy if greedy else _Roaming)(**dict(task.unwatched())), LANES)) as envs:
        if greedy and not envs.term_names:
            return []
        envs.autoreset = False
        surveyor, guide = Surveyor(envs, seed), _Witness(len(envs.action_names), np.random.default_rng(seed))
        place = surveyor.read(envs.reset(seed=0)[1], [0] * LANES)[0]
        root = Entry(place, b"", freeze(envs, [0])[0])
        archive = Archive(root, MEMORY, 0) if greedy else CuriousArchive(root, MEMORY, HASTE)
        notable: dict[tuple[object, ...], dict[Key, bytes]] = {}
        best = None
        for arrival in islice(explore(envs, surveyor, archive, guide, math.inf), math.ceil(steps / LANES)):
            for lane, term in np.argwhere(envs.payments).tolist():
                paid, rollout = float(envs.payments[lane, term]), guide.rollouts[lane]
                kind = (paid > 0, term, round(math.log2(abs(paid))), rollout.place.zone if paid < 0 else ())
                examples = notable.setdefault(kind, {})
                if len(examples) < EXAMPLES:
                    examples.setdefault(rollout.place.cell, bytes(rollout.path))
            guide.rollouts.clear()
            if arrival:
                best = arrival.entry
                break
        entries = archive.entries
        paths = [(best or max(entries, key=lambda entry: entry.place.progress)).path]
        paths += [] if greedy else _covering(entries)
        penalties_first = sorted(notable.items(), key=lambda pair: bool(pair[0][0]))
        paths += [path for _, examples in penalties_first for path in examples.values()][:MOST_NOTABLE]
        # A path that only begins another adds nothing.
        kept = [path for path in dict.fromkeys(paths) if not any(p != path and p.startswith(path) for p in paths)]
        return _recordings(envs, task, kept)


def _recordings(envs: ConsoleEnv, task: TaskConfig, paths: list[bytes]) -> list[Recording]:
    emulation = Emulation.on(envs.console)
    inputs = [pack_pads(envs.pads_of(np.array(list(path))).reshape(-1, 2)) for path in paths if path]
    return [Recording(made_by="solver", task=task, inputs=each, emulation=emulation) for each in inputs]


def _covering(entries: list[Entry]) -> list[bytes]:
    longest = sorted(entries, key=lambda entry: -len(entry.path))[:: len(entries) // 256 + 1]
    grounds = {entry.path: {cell for cell, _ in walk(entry.trail)} for entry in longest}
    paths, covered = [], set[Key]()
    for _ in range(COVERING):
        paths.append(max(grounds, key=lambda path: len(grounds[path] - covered)))
        covered |= grounds[paths[-1]]
    return paths
