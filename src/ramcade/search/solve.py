"""`solve`: find a way through a game, shorten it, and check it by replay."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from pydantic import Field

from ramcade.config import Model
from ramcade.envs.make import make_env
from ramcade.envs.vector import VectorEnv
from ramcade.errors import RamcadeError, unknown
from ramcade.files import MIB, PathLike
from ramcade.games.rules.compiler import Compiler
from ramcade.search.archive import Archive, Entry
from ramcade.search.cells import SearchTask, Surveyor
from ramcade.search.explore import Arrival, Guide, explore
from ramcade.search.progress import Status
from ramcade.search.shorten import Follower, dawdling
from ramcade.search.snapshots import freeze
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import UNFINISHED, Outcome, Recording
from ramcade.tasks.starts import pinned

TASK_KEYS = ("start", "actions", "reward", "frame_skip", "rom", "any_rom", "timing", "power_on_ram")
SECONDS, SECONDS_WITH_NO_GOAL = 600, 60
HASTE, HASTE_IN_SHORTENING = 0.3, 0.7
"""How much a state is set back by each step that it took to reach, in steps of progress."""
USUAL_EFFORT, MOST_EFFORT = 2.5, 5
"""What a pass of shortening takes, and where it gives up, in steps of the batch for each step of the path."""
ALLOWANCE, LEAST_ALLOWANCE = 0.5, 15_000
"""Shortening may take this share of the frames that the search took, or this many if that is more."""
DAWDLING = 0.08
"""A path that spends this share of its steps in loops is shortened whatever that takes."""
MOST_PASSES, WORTHWHILE = 8, 0.02
"""Shortening stops after a pass that saves less than this share."""


class Settings(Model):
    seconds: float | None = Field(None, gt=0)
    """Stop after this long. The default is 600, or 60 for a game that has no `success` to reach."""
    seed: int = Field(0, ge=0, lt=2**32)
    memory: float = Field(1024, ge=1)
    """MiB for the archive. When they are full, the least promising cells are forgotten."""
    passes: int | None = Field(None, ge=0)
    """Passes of shortening. The default is as many as are cheap beside the search, or needed to take out loops."""
    envs: int = Field(8, ge=1, le=4096)
    """How many rollouts run at once."""
    threads: int | None = Field(None, ge=1, le=1024)
    """The default is one for each core. The result does not depend on it."""


def solve(game: PathLike, start: PathLike | None = None, *, quiet: bool = False, **choices: Any) -> Recording:
    """Search for a way from a start to the game's `success`. If time runs out first, the result is the best attempt,
    and its `outcome.success` is false.

    The choices are `seconds`, `seed` and the other Settings, and `actions`, `reward`, `frame_skip` and `rom`.
    """
    solver = Solver(game, start=start, **choices)
    solver.search(quiet)
    return solver.recording()


class Solver:
    def __init__(self, /, game: PathLike, **choices: Any) -> None:
        given = {key: value for key, value in choices.items() if value is not None}
        for key in choices:
            if key not in (*TASK_KEYS, *Settings.model_fields):
                raise RamcadeError(unknown("search setting", key, [*Settings.model_fields, *TASK_KEYS]))
        self.task = _task(game, {key: given.pop(key) for key in TASK_KEYS if key in given})
        self.settings = Settings.parse(given, "")
        self.has_goal = self.task.has_success
        self.solved = False
        self.frames = 0
        """How many have been emulated."""
        self.saved = 0
        """How many steps shortening has taken out."""
        self._frames_a_step = self.settings.envs * (self.task.frame_skip or 1)
        self._rng = np.random.default_rng(self.settings.seed)
        self._settled = b""  # the actions up to the last milestone
        self._attempt = b""  # and the best from there on

    def search(self, quiet: bool = False) -> None:
        """Go from milestone to milestone, until the game is won or time is up. After an interruption, `recording`
        still gives the best attempt."""
        settings = self.settings
        with closing(make_env(SearchTask(**dict(self.task.unwatched())), settings.envs, settings.threads)) as env:
            env.autoreset = False
            self._env, self._surveyor = env, Surveyor(env, settings.seed)
            place = self._surveyor.read(env.reset(seed=0)[1], [0] * env.num_envs)[0]
            root = Entry(place if place.usable else place._replace(cell=(), zone=(math.inf,)), b"", freeze(env, [0])[0])
            guide = Guide(len(env.action_names), self._rng)
            seconds = settings.seconds or (SECONDS if self.has_goal else SECONDS_WITH_NO_GOAL)
            with Status(seconds, quiet) as self._status:
                began = 0
                while not self.solved and (arrival := self._find(root, guide)):
                    arrival = self._shorten(root, arrival, self.frames - began)
                    self.solved, began = arrival.won, self.frames
                    self._settled, self._attempt = self._settled + arrival.entry.path, b""
                    root = replace(arrival.entry, path=b"", trail=None)

    def recording(self) -> Recording:
        """Play the path from the start, in a new env that knows nothing of the search."""
        path = self._settled + self._attempt
        with closing(make_env(self.task, 1)) as env:
            env.autoreset, env.recorded_by = False, "solver"
            _, info = env.reset(seed=self.settings.seed)
            for action in path:
                if not env.finished:
                    info = env.step([action])[-1]
            outcome = env.finished[0].outcome if env.finished else _unfinished(env, info, len(path))
            expected = ["success"] if self.solved else ["success", UNFINISHED]
            if outcome.steps != len(path) or outcome.ending not in expected:
                raise RuntimeError(f"The search's path of {len(path)} steps replays otherwise: {outcome}.")
            self.solved = outcome.success  # the search may have been interrupted while shortening
            return env.recording(0, outcome)

    def _find(self, root: Entry, guide: Guide) -> Arrival | None:
        archive = Archive(root, self.settings.memory * MIB, HASTE)
        for arrival in self._explore("searching", archive, guide):
            self._attempt = (arrival.entry if arrival else archive.best).path
            if arrival:
                return arrival
        return None

    def _shorten(self, root: Entry, known: Arrival, searched: int) -> Arrival:
        """`searched` is how many frames it took to find the path."""
        root = replace(root, place=root.place._replace(zone=(), progress=0))
        passes, until = self.settings.passes, self.frames + max(ALLOWANCE * searched, LEAST_ALLOWANCE)
        for _ in range(MOST_PASSES if passes is None else passes):
            length = len(known.entry.path)
            affordable = self.frames + USUAL_EFFORT * length * self._frames_a_step <= until
            if passes is None and not affordable and dawdling(known.entry) < DAWDLING * length:
                break
            archive = Archive(root, self.settings.memory * MIB, HASTE_IN_SHORTENING, pace=1)
            guide = Follower(len(self._env.action_names), self._rng, known.entry)
            arrivals = islice(self._explore("shortening", archive, guide, length), MOST_EFFORT * length)
            for arrival in filter(None, arrivals):
                if arrival.won or (not known.won and arrival.entry.place.milestone >= known.entry.place.milestone):
                    known = arrival
                    break
            self._attempt = known.entry.path
            self.saved += length - len(self._attempt)
            if passes is None and len(self._attempt) > (1 - WORTHWHILE) * length:
                break
        return known

    def _explore(self, doing: str, archive: Archive, guide: Guide, limit: float = math.inf) -> Iterator[Arrival | None]:
        """Until time is up."""
        steps = explore(self._env, self._surveyor, archive, guide, limit)
        while self._status.time_left:
            self.frames += self._frames_a_step
            self._status.update(doing, archive, self.frames)
            yield next(steps)


def _task(game: PathLike, choices: dict[str, Any]) -> TaskConfig:
    task = TaskConfig.parse({"game": game}, "")
    if not task.on_console:
        raise RamcadeError(f"{task.nature}, and the search needs save states. Name a console game.")
    if "start" in choices and not isinstance(choices["start"], str | list | tuple):
        choices["start"] = [str(choices["start"])]
    loaded = task.load_game()
    Compiler(loaded, next(iter(loaded.file.starts))).check_search()
    defaults = loaded.file.search.model_dump(include={"start", "actions"}, exclude_none=True)
    task = task.replace(**{key: [name] for key, name in defaults.items()} | choices).settled()
    if len(task.start) > 1:
        raise RamcadeError(f"A search has one start, and this names {len(task.start)}. Solve each on its own.")
    return pinned(task)


def _unfinished(env: VectorEnv, info: dict[str, Any], steps: int) -> Outcome:
    score = float(info["score"][0]) if "score" in info else None
    return Outcome(ending=UNFINISHED, steps=steps, total_reward=float(env.paid[0].sum()), score=score)
