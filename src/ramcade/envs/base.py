"""The Env: a Gymnasium VectorEnv that also keeps account of its episodes, and can be stored and restored."""

import operator
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices, Snapshots
from ramcade.envs.chance import next_seed
from ramcade.envs.pictures import CONSOLE_GRIDS, picture_format
from ramcade.envs.window import Window
from ramcade.errors import RamcadeError, unknown
from ramcade.games.task import Task
from ramcade.recordings import Emulation, Maker, Outcome, Recording

Arrays = dict[str, NDArray[Any]]
Info = dict[str, Any]
Seeds = int | Sequence[int | None] | NDArray[np.integer[Any]] | None
Step = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], Info]

RENDER_MODES = ["rgb_array", "human"]
EPISODES_KEPT = 100_000
CONSOLE_OPTIONS = ("start", "idle")


class Ending(IntEnum):
    NONE = 0
    SUCCESS = 1
    FAILURE = 2
    CRASHED = 3
    TERMINATED = 4  # the env does not say whether it went well
    TIME_LIMIT = 5  # this one and those below cut an episode short: it is truncated, not terminated
    STALLED = 6
    FROZEN = 7
    SUCCESS_AT_LIMIT = 8


_ENDING_NAMES = np.array(["", *(ending.name.lower() for ending in list(Ending)[1:-1]), "success"], object)


@dataclass(frozen=True)
class Episode:
    seed: int
    start: str
    outcome: Outcome
    terms: dict[str, float]
    recording: Recording | None


class Positions(NamedTuple):
    """Where each env's player is, in the pixels of its map."""

    known: NDArray[np.bool_]
    """Not in a battle, a menu or a fade, where the rest means nothing."""
    map: Indices
    xy: Indices
    """(count, 2)"""
    cell: int
    """The side of a cell."""
    camera: Indices | None
    """The pixel of the map that is in the top left corner of the screen, (count, 2)."""

    @property
    def cells(self) -> Indices:
        """The map, column and row, (count, 3)."""
        return np.column_stack([self.map, self.xy // self.cell])


class Env(VectorEnv[Any, Any, Any], ABC):
    """Subclasses observe in named parts. One part is handed out as an array, and several as a dictionary."""

    frame_rate: float
    """Of `screen`, in a video."""
    first_action = 0
    """The number that a recording holds for action 0."""

    def __init__(
        self,
        task: Task,
        count: int,
        parts: dict[str, Space[Any]],
        action_names: list[str],
        term_names: list[str],
        render_mode: str | None = None,
        as_dict: bool = False,
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise RamcadeError(unknown("render mode", render_mode, RENDER_MODES))
        self.task, self.num_envs, self.render_mode = task, count, render_mode
        self.action_names, self.term_names = action_names, term_names
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": RENDER_MODES}
        grids = CONSOLE_GRIDS if task.on_console else ()
        formats = {name: picture_format(space) for name, space in parts.items() if name not in grids}
        self.pictures = {name: found for name, found in formats.items() if found}
        """The format of each part of the observation that is a picture."""
        if task.stack > 1:
            parts = {name: batch_space(space, task.stack) for name, space in parts.items()}
        self._as_dict = as_dict or len(parts) > 1
        self.single_observation_space = spaces.Dict(parts) if self._as_dict else next(iter(parts.values()))
        self.single_action_space = spaces.Discrete(len(action_names))
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)

        self.autoreset = True
        self.recorded_by: Maker | None = None
        """Set this before a reset, and each finished episode comes with its recording."""
        self.finished: deque[Episode] = deque(maxlen=EPISODES_KEPT)
        """Episodes that have ended, for whoever keeps statistics to take away."""
        self.upcoming_seeds: deque[int] = deque()
        """For the next episodes to begin. When there are none, a seed follows from the one before it."""
        self.total_steps = 0
        self.payments = np.zeros((count, len(term_names)))
        """What each term paid on the last step."""
        self._lanes = np.arange(count)
        self._seeds = np.zeros(count, np.int64)
        self._steps = np.zeros(count, np.int64)
        self._paid = np.zeros((count, len(term_names)))
        self._seen: Arrays = {}
        self._options: Info = {}
        self._window = Window(task.game)

    @abstractmethod
    def _restart(self, lanes: Indices) -> None:
        """Begin new episodes, from `_seeds`."""

    @abstractmethod
    def _advance(self, actions: Indices) -> tuple[NDArray[np.float64], Indices]:
        """Take a step. Returns what each term paid, (count, terms), and each Ending."""

    @abstractmethod
    def _observe(self, lanes: Indices) -> Arrays:
        """New arrays, which the caller may keep."""

    @abstractmethod
    def _variables(self) -> Arrays:
        """What goes into `info`."""

    @abstractmethod
    def _inputs(self, lane: int) -> tuple[list[tuple[int, int]], Emulation | None]:
        """The episode so far, for its recording."""

    @abstractmethod
    def screen(self, lane: int = 0) -> Bytes:
        """A picture of one env, (height, width, 3)."""

    def start_of(self, lane: int) -> str:
        return ""

    def positions(self) -> Positions:
        raise RamcadeError(f"{self.task.game} does not say where its player is.")

    def _capture(self, lanes: Indices) -> Arrays:
        """The world's part of a snapshot. Each array has a row for each lane."""
        raise RamcadeError(f"{self.task.game} cannot save and restore its state, and this needs a game that can.")

    def _put_back(self, snapshots: Snapshots, lanes: Indices) -> None:
        """Undoes `_capture`."""
        raise NotImplementedError

    @property
    def observation(self) -> Any:
        """The latest, as `step` returned it."""
        return self._present({name: part.copy() for name, part in self._seen.items()})

    def observation_of(self, lane: int) -> Any:
        """One env's part of it."""
        return self._present({name: part[lane].copy() for name, part in self._seen.items()})

    def one_action(self, action: Any) -> Any:
        """An action as a batch of one."""
        return np.reshape(action, -1)

    @property
    def paid(self) -> NDArray[np.float64]:
        """What each term has paid in the episodes under way, (count, terms)."""
        return self._paid.copy()

    def reset(self, *, seed: Seeds = None, options: Info | list[Info] | None = None) -> tuple[Any, Info]:
        """Begin an episode in each env. Env `i` takes the seed `seed + i`, or `seed[i]`; None draws one.

        `options`, or `options[i]`, hold for these first episodes. A Gymnasium env is passed them. On a console, `start`
        and `idle` fix what the seed would choose."""
        seeds = seed_list(seed, self.num_envs)
        self._check_options(options)
        given = [each for each in seeds if each is not None]
        if given:
            super().reset(seed=given[0])
        drawn = iter(self.np_random.integers(2**62, size=self.num_envs - len(given)))
        self._seeds = np.array([next(drawn) if each is None else each for each in seeds], np.int64)
        self._seen = {}
        self._begin(self._lanes, options)
        self._show()
        return self.observation, self._info()

    def step(self, actions: Any) -> Step:
        paid, endings = self._advance(self._checked(actions))
        self.total_steps += self.num_envs
        self._steps += 1
        self._paid += paid
        self.payments = paid
        for name, part in self._observe(self._lanes).items():
            stacked = self.task.stack > 1
            self._seen[name] = np.concatenate([self._seen[name][:, 1:], part[:, None]], axis=1) if stacked else part
        info = self._info()
        if (over := endings > Ending.NONE).any():
            info = self._finish(over, endings, info)
        self._show()
        truncated = endings >= Ending.TIME_LIMIT
        return self.observation, paid.sum(axis=1), over & ~truncated, truncated, info

    def snapshot(self, lanes: Indices) -> Snapshots:
        """Copies of the episodes under way, one element each, for an env with this task in this process."""
        parts = self._capture(lanes) | {"seed": self._seeds[lanes], "steps": self._steps[lanes]}
        parts["paid"] = self._paid[lanes]
        if self.task.stack > 1:
            parts |= {f"seen.{name}": part[lanes] for name, part in self._seen.items()}
        snapshots = np.empty(len(lanes), [(name, part.dtype, part.shape[1:]) for name, part in parts.items()])
        for name, part in parts.items():
            snapshots[name] = part
        return snapshots

    def restore(self, snapshots: Snapshots, lanes: Indices) -> None:
        """Overwrite env `lanes[i]` with `snapshots[i]`."""
        if self.recorded_by:
            raise RamcadeError("An env that is recording cannot be restored, since its inputs would not replay.")
        self._seeds[lanes], self._steps[lanes] = snapshots["seed"], snapshots["steps"]
        self._paid[lanes] = snapshots["paid"]
        self._resume(snapshots, lanes)

    def recording(self, lane: int = 0, outcome: Outcome | None = None) -> Recording:
        """The episode that an env is in, so far."""
        if self.recorded_by is None:
            raise RamcadeError("This env is not recording. Set its `recorded_by`, such as to 'person', then reset it.")
        inputs, emulation = self._inputs(lane)
        task = self.task.model_copy(update={"start": [self.start_of(lane)] if self.task.start else []})
        seed = int(self._seeds[lane])
        return Recording(
            made_by=self.recorded_by, task=task, seed=seed, inputs=inputs, emulation=emulation, outcome=outcome
        )

    def state(self) -> Arrays:
        """All that it takes to go on exactly as this env would."""
        counts = {"seeds": self._seeds, "steps": self._steps, "paid": self._paid, "total": np.array(self.total_steps)}
        return counts | {f"seen.{name}": part for name, part in self._seen.items()}

    def load_state(self, state: Arrays) -> None:
        self._seeds, self._steps, self._paid = state["seeds"].copy(), state["steps"].copy(), state["paid"].copy()
        self.total_steps = state["total"].item()
        self._seen = {key.removeprefix("seen."): part.copy() for key, part in state.items() if key.startswith("seen.")}

    def render(self) -> tuple[Bytes, ...] | None:
        return tuple(map(self.screen, range(self.num_envs))) if self.render_mode == "rgb_array" else None

    def close_extras(self, **kwargs: Any) -> None:
        self._window.close()

    def _checked(self, actions: Any) -> Indices:
        if not self._seen:
            raise RamcadeError("Call reset() before step().")
        chosen, choices = np.asarray(actions), len(self.action_names)
        fits = chosen.shape == (self.num_envs,) and chosen.dtype.kind in "iub"
        if not fits or chosen.min() < 0 or chosen.max() >= choices:
            raise RamcadeError(f"Expected {self.num_envs} whole actions from 0 to {choices - 1}, not {actions!r:.80}.")
        return chosen.astype(np.int64)

    def _check_options(self, options: Any) -> None:
        each_env = options if isinstance(options, list) else [options]
        wrong_length = isinstance(options, list) and len(options) != self.num_envs
        if wrong_length or not all(each is None or isinstance(each, Mapping) for each in each_env):
            raise RamcadeError(f"Give reset one dictionary of options or {self.num_envs}, not {options!r:.80}.")
        for name in (name for each in each_env for name in each or ()):
            if name == "reset_mask":
                raise RamcadeError("The option reset_mask is not supported: reset begins an episode in every env.")
            if not self.task.in_gymnasium:
                if name not in (known := CONSOLE_OPTIONS if self.task.on_console else ()):
                    raise RamcadeError(unknown("reset option", name, known))
            elif self.recorded_by:
                raise RamcadeError(f"A recording cannot keep the reset option {name!r}, so it would not replay.")

    def _begin(self, lanes: Indices, options: Any = None) -> None:
        """`options` are those of `reset`."""
        self._steps[lanes], self._paid[lanes] = 0, 0
        groups = zip(lanes[:, None], options, strict=True) if isinstance(options, list) else [(lanes, options)]
        for group, group_options in groups:
            self._options = group_options or {}
            self._restart(group)
        for name, part in self._observe(lanes).items():
            seen = np.repeat(part[:, None], self.task.stack, axis=1) if self.task.stack > 1 else part
            self._seen.setdefault(name, seen)[lanes] = seen

    def _resume(self, snapshots: Snapshots, lanes: Indices) -> None:
        self._put_back(snapshots, lanes)
        stacked = self.task.stack > 1
        parts = {name: snapshots[f"seen.{name}"] for name in self._seen} if stacked else self._observe(lanes)
        for name, part in parts.items():
            self._seen[name][lanes] = part

    def _finish(self, over: NDArray[np.bool_], endings: Indices, info: Info) -> Info:
        lanes, names = np.flatnonzero(over), _ENDING_NAMES[endings]
        for lane in lanes.tolist():
            score = float(info["score"][lane]) if "score" in info else None
            total = float(self._paid[lane].sum())
            outcome = Outcome(ending=names[lane], steps=int(self._steps[lane]), total_reward=total, score=score)
            terms = dict(zip(self.term_names, self._paid[lane].tolist(), strict=True))
            recording = self.recording(lane, outcome) if self.recorded_by else None
            seed, start = int(self._seeds[lane]), self.start_of(lane)
            self._report(lane, Episode(seed, start, outcome, terms, recording))
        verdict = {"ending": names, "success": names == "success"}
        if not self.autoreset:
            return info | _masked(verdict, over)
        final_obs = np.full(self.num_envs, None, object)
        for lane in lanes.tolist():
            final_obs[lane] = self.observation_of(lane)
        final_info = _masked(self._variables() | verdict, over)
        self._seeds[lanes] = next_seed(self._seeds[lanes])
        for lane in lanes[: len(self.upcoming_seeds)].tolist():
            self._seeds[lane] = self.upcoming_seeds.popleft()
        self._begin(lanes)
        return self._info() | _masked({"final_obs": final_obs, "final_info": final_info}, over)

    def _report(self, lane: int, episode: Episode) -> None:
        self.finished.append(episode)

    def _info(self) -> Info:
        return _masked(self._variables(), np.ones(self.num_envs, bool))

    def _present(self, parts: Arrays) -> Any:
        return parts if self._as_dict else next(iter(parts.values()))

    def _show(self) -> None:
        if self.render_mode == "human":
            self._window.show(self.screen(), (self.task.frame_skip or 1) / self.frame_rate)


def seed_list(seed: Any, count: int) -> list[int | None]:
    """Return a Python integer or None for each env, given one seed or a sequence of them."""
    problem = f"Give one seed or {count}, each a whole number from 0 to 2**63 - 1 or None, not {seed!r:.80}."
    try:
        if seed is None or np.ndim(seed) == 0:
            seeds = [None if seed is None else operator.index(seed) + lane for lane in range(count)]
        else:
            seeds = [None if each is None else operator.index(each) for each in seed]
    except (TypeError, ValueError):
        raise RamcadeError(problem) from None
    if len(seeds) != count or not all(each is None or 0 <= each < 2**63 for each in seeds):
        raise RamcadeError(problem)
    return seeds


def _masked(values: Info, mask: NDArray[np.bool_]) -> Info:
    """Gymnasium pairs each key of a batched `info` with `_key`, which says for which envs it holds."""
    return values | {f"_{key}": mask for key in values}
